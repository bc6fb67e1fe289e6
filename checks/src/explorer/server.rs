//! Stateright's server has no way to take results from outside. So it listens on a port of its own,
//! and this one stands before it: it adds to the page, answers for the search, and hands on the rest.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, SystemTime};

use reckon_spec::vocabulary::EventKind;
use serde_json::Value;
use stateright::Model;
use tiny_http::{Header, Method, Request, Response};

use super::model::Reckon;
use super::{Explorer, jump};
use crate::render::html;
use crate::text::{escaped, joined};

const MOST_BODY_BYTES: u64 = 64 << 10;
/// The panel of each choice tells the whole run, so a request costs in proportion to its steps.
const MOST_STEPS: usize = 2000;

pub struct Server {
    explorer: Arc<Explorer>,
    stateright: SocketAddr,
    /// By this a page notices that another `check` has taken the port.
    instance: String,
    /// One search at a time.
    searching: Mutex<()>,
}

/// A status, a media type and a body.
type Reply = (u16, &'static str, String);

const JSON: &str = "application/json";
const TEXT: &str = "text/plain";

impl Server {
    pub fn start(explorer: Explorer) -> io::Result<Self> {
        // Stateright prefers the files of `./ui` to its own. A folder that is gone has none.
        std::env::set_current_dir(tempfile::tempdir()?.path())?;
        let stateright = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let explorer = Arc::new(explorer);
        let model = Reckon(explorer.clone());
        let serving = thread::spawn(move || drop(model.checker().threads(1).serve(stateright)));
        while TcpStream::connect(stateright).is_err() {
            if serving.is_finished() {
                return Err(io::Error::other("Stateright's server has stopped"));
            }
            thread::sleep(Duration::from_millis(10));
        }
        let started = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos();
        Ok(Self { explorer, stateright, instance: started.to_string(), searching: Mutex::new(()) })
    }

    /// Returns only if it can take no more requests.
    pub fn serve(&self, listener: TcpListener) -> io::Result<()> {
        let server = tiny_http::Server::from_listener(listener, None).map_err(io::Error::other)?;
        thread::scope(|scope| {
            loop {
                let request = server.recv()?;
                scope.spawn(|| self.respond(request));
            }
        })
    }

    fn respond(&self, mut request: Request) {
        let (status, media, body) =
            self.reply(&mut request).unwrap_or_else(|error| (500, TEXT, error.to_string()));
        let headers =
            [format!("Content-Type: {media}; charset=utf-8"), "Cache-Control: no-store".into()];
        let headers = headers.iter().map(|it| it.parse::<Header>().expect("it is ASCII"));
        let response = Response::from_data(body).with_status_code(status);
        // A reader who has left is no error.
        let _ = request.respond(headers.fold(response, Response::with_header));
    }

    fn reply(&self, request: &mut Request) -> io::Result<Reply> {
        let Explorer { cluster, results, .. } = &*self.explorer;
        let path = request.url().split('?').next().unwrap_or_default().to_owned();
        let ours = |media, body: &str| Ok((200, media, body.to_owned()));
        match (request.method(), &*path) {
            (Method::Get, "/") => self.page(),
            (Method::Get, "/app.css") => self.stateright(&path, "text/css"),
            (Method::Get, "/app.js" | "/knockout-3.5.0.js") => {
                self.stateright(&path, "text/javascript")
            }
            (Method::Get, "/reckon.js") => ours("text/javascript", include_str!("page.js")),
            (Method::Get, "/.instance") => ours(TEXT, &self.instance),
            (Method::Get, "/.status") => ours(JSON, &results.status(cluster).to_string()),
            // The search has run.
            (Method::Post, "/.runtocompletion") => ours(TEXT, ""),
            (Method::Post, "/.jump") => self.jump(request),
            (Method::Get, _) if path.starts_with("/.states") => self.states(&path),
            _ => Ok((404, TEXT, "There is no such page.".to_owned())),
        }
    }

    fn stateright(&self, path: &str, media: &'static str) -> io::Result<Reply> {
        let (mut stream, mut response) = (TcpStream::connect(self.stateright)?, String::new());
        stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes())?;
        stream.read_to_string(&mut response)?;
        let (head, body) = response.split_once("\r\n\r\n").ok_or(io::ErrorKind::UnexpectedEof)?;
        let is_found = head.split(' ').nth(1) == Some("200");
        Ok(if is_found { (200, media, body.to_owned()) } else { (404, TEXT, body.to_owned()) })
    }

    fn page(&self) -> io::Result<Reply> {
        let Explorer { cluster, results, .. } = &*self.explorer;
        let (status, media, page) = self.stateright("/", "text/html")?;
        let events = EventKind::all().map(|it| format!("<option>{}</option>", escaped(it.name())));
        let ours = format!(
            "<style>{}{}</style>\n{}<datalist id=\"events\">{}</datalist>\n\
             <script src=\"reckon.js\" data-instance=\"{}\" data-first-link=\"{}\"></script>\n</body>",
            html::STYLE,
            include_str!("page.css"),
            results.html(cluster),
            joined(events, ""),
            self.instance,
            self.explorer.first_link(),
        );
        Ok((status, media, page.replacen("</body>", &ours, 1)))
    }

    fn states(&self, path: &str) -> io::Result<Reply> {
        if path.split('/').count() > MOST_STEPS + 3 {
            return Ok((414, TEXT, format!("A run has at most {MOST_STEPS} steps here.")));
        }
        let (status @ 200, media, body) = self.stateright(path, JSON)? else {
            return Ok((404, TEXT, "This scenario has no such run.".to_owned()));
        };
        let mut choices: Vec<Value> = serde_json::from_str(&body)?;
        let properties = self.explorer.results.properties(&self.explorer.cluster);
        choices.iter_mut().for_each(|choice| choice["properties"] = properties.clone());
        Ok((status, media, serde_json::to_string(&choices)?))
    }

    fn jump(&self, request: &mut Request) -> io::Result<Reply> {
        // No other site's page can send this type unasked, and so start a search.
        let is_json = |it: &Header| it.field.equiv("Content-Type") && it.value == JSON;
        if !request.headers().iter().any(is_json) {
            return Ok((415, TEXT, format!("A request must be {JSON}.")));
        }
        Ok(match serde_json::from_reader(request.as_reader().take(MOST_BODY_BYTES)) {
            Ok(request) => {
                let _turn = self.searching.lock();
                (200, JSON, serde_json::to_string(&jump::answer(&self.explorer.cluster, &request))?)
            }
            Err(error) => (400, TEXT, format!("This request is damaged or too long: {error}")),
        })
    }
}
