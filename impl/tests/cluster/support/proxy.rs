//! A fixed address for a master that restarts, whose connections can be cut.

use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use reckon::http::client::Endpoint;

pub struct Proxy {
    pub endpoint: Endpoint,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    target: Option<String>,
    sockets: Vec<TcpStream>,
    keeps_target_waiting: bool,
}

impl Proxy {
    pub fn new(target: &Endpoint) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let address = listener.local_addr().unwrap().to_string();
        let proxy =
            Self { endpoint: Endpoint { address, authorization: None }, state: Arc::default() };
        proxy.cut_and_lead_to(Some(target));
        let state = Arc::downgrade(&proxy.state);
        std::thread::spawn(move || {
            while let (Ok((near, _)), Some(state)) = (listener.accept(), state.upgrade()) {
                let mut state = state.lock().unwrap();
                if let Some(Ok(far)) = state.target.as_ref().map(TcpStream::connect) {
                    forward(&near, &far, !state.keeps_target_waiting);
                    forward(&far, &near, true);
                    state.sockets.extend([near, far]);
                }
            }
        });
        proxy
    }

    /// The target does not hear when a later connection closes, as if its peer had lost power.
    pub fn hide_closes(&self) {
        self.state.lock().unwrap().keeps_target_waiting = true;
    }

    /// For a target that is about to end, whose port another process may take.
    pub fn hold_new_connections(&self) {
        self.state.lock().unwrap().target = None;
    }

    /// Without a target, new connections are cut too.
    pub fn cut_and_lead_to(&self, target: Option<&Endpoint>) {
        let mut state = self.state.lock().unwrap();
        state.target = target.map(|it| it.address.clone());
        state.sockets.drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }
}

fn forward(from: &TcpStream, to: &TcpStream, passes_close: bool) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    to.set_nodelay(true).ok();
    std::thread::spawn(move || {
        std::io::copy(&mut from, &mut to).ok();
        if passes_close {
            to.shutdown(Shutdown::Both).ok();
        }
    });
}
