//! Who may call at all. A task is a shell command, so a caller is as good as a local user.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use reckon_wire::credentials::Credentials;

use super::{Refusal, header_text};

/// Pages that clients read before they authenticate, and the executor API. An executor has no
/// secret, and is known by its process.
const OPEN_PAGES: [&str; 7] = [
    "/health",
    "/master/health",
    "/version",
    "/redirect",
    "/master/redirect",
    "/api/v1/executor",
    "/slave(1)/api/v1/executor",
];

/// The authenticated caller. There is none without `--credentials`.
#[derive(Clone, Default)]
pub struct Principal(pub Option<Arc<str>>);

pub fn guarded(router: Router, credentials: Option<Credentials>) -> Router {
    let wrong_method = async |method: Method| {
        Refusal(StatusCode::METHOD_NOT_ALLOWED, format!("{method} is not supported here"))
    };
    router
        .fallback(async || Refusal(StatusCode::NOT_FOUND, "this path is not supported".into()))
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(credentials, admit))
}

async fn admit(
    State(credentials): State<Option<Credentials>>,
    mut request: Request,
    next: Next,
) -> Response {
    let forbid = |cause: &str| Refusal(StatusCode::FORBIDDEN, cause.into()).into_response();
    let headers = request.headers();
    if request.method() != Method::GET && headers.contains_key(header::ORIGIN) {
        return forbid("a web page may not make calls, and this one has an Origin header");
    }
    let principal = match credentials {
        // A page can have its own name resolve to loopback, but its Host header gives it away.
        None if !header_text(headers, "host").is_some_and(is_loopback_host) => {
            return forbid("without --credentials, the Host header must be localhost or loopback");
        }
        Some(credentials) if !OPEN_PAGES.contains(&request.uri().path()) => {
            let header = header_text(headers, "authorization").unwrap_or_default();
            let Some(principal) = credentials.principal_of(header) else {
                let cause = "the call needs a known principal and secret, by Basic authentication";
                let challenge = [(header::WWW_AUTHENTICATE, "Basic realm=\"reckon\"")];
                return (challenge, Refusal(StatusCode::UNAUTHORIZED, cause.into()))
                    .into_response();
            };
            Some(principal)
        }
        _ => None,
    };
    request.extensions_mut().insert(Principal(principal));
    next.run(request).await
}

/// Whether `HOST` or `HOST:PORT` means this machine, whatever a name server says.
pub fn is_loopback_host(authority: &str) -> bool {
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if port.parse::<u16>().is_ok() => host,
        _ => authority,
    };
    let host = host.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(host);
    host.eq_ignore_ascii_case("localhost") || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

#[test]
fn only_literal_loopback_hosts_count() {
    for host in ["localhost", "LOCALHOST:5050", "127.0.0.1:1", "127.0.0.2", "[::1]:80", "[::1]"] {
        assert!(is_loopback_host(host), "{host}");
    }
    for host in ["", "localhost.example", "127.0.0.1.example:80", "0.0.0.0", "localhost:80@x"] {
        assert!(!is_loopback_host(host), "{host}");
    }
}
