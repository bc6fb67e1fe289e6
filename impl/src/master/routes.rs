//! The master's paths.

use axum::Router;
use axum::extract::{Query, State};
use axum::http::{StatusCode, header};
use axum::routing::{MethodRouter, get, post};
use reckon_wire::drop_nulls;

use super::pages::{self, PAGES, Page};
use super::{Handle, Host, agents, operator, scheduler};
use crate::http::{Reply, json_response};
use crate::link;

pub fn router(master: Handle) -> Router {
    let calls = [
        ("api/v1", post(operator::post)),
        ("api/v1/operator", post(operator::post)),
        ("api/v1/scheduler", post(scheduler::post)),
        ("health", get(async || StatusCode::OK)),
        ("redirect", get(redirect)),
    ];
    let mut router = Router::new().route(link::PATH, post(agents::connect));
    for (path, handler) in calls.into_iter().chain(PAGES.map(|(path, it)| (path, page(it)))) {
        // Clients use each of these spellings.
        for (before, after) in [("/", ""), ("/", "/"), ("/master/", ""), ("/master/", "/")] {
            router = router.route(&format!("{before}{path}{after}"), handler.clone());
        }
    }
    router.with_state(master)
}

fn page(page: Page) -> MethodRouter<Handle> {
    get(move |State(master): State<Handle>, Query(query): Query<pages::Query>| async move {
        let mut json = master.ask(move |host| page(host, &query)).await?;
        drop_nulls(&mut json);
        Reply::Ok(json_response(&json))
    })
}

/// There is one master, so it is the leader.
async fn redirect(State(master): State<Handle>) -> Reply<impl axum::response::IntoResponse> {
    let location = |host: &mut Host| {
        Ok(format!("//{}:{}", host.settings.hostname, host.settings.address.port()))
    };
    Ok((StatusCode::TEMPORARY_REDIRECT, [(header::LOCATION, master.ask(location).await?)]))
}
