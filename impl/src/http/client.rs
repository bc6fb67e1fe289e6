//! A blocking HTTP/1.1 client that gives access to its socket, for upgrades and endless bodies.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpStream, ToSocketAddrs};
use std::time::Duration;

use serde_json::Value as Json;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Three heartbeats.
const READ_TIMEOUT: Duration = Duration::from_secs(45);
const MAX_HEAD_BYTES: u64 = 64 << 10;

#[derive(Clone, Debug)]
pub struct Endpoint {
    /// `HOST:PORT`.
    pub address: String,
    pub authorization: Option<String>,
}

pub struct Connection {
    endpoint: Endpoint,
    socket: BufReader<TcpStream>,
    /// What is left of the body, or of its present chunk.
    unread: u64,
    has_more_chunks: bool,
}

#[derive(Debug)]
pub struct Head {
    pub status: u16,
    headers: Vec<(String, String)>,
}

impl Head {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(it, _)| it.eq_ignore_ascii_case(name)).map(|(_, value)| &**value)
    }
}

impl Endpoint {
    pub fn connect(&self) -> io::Result<Connection> {
        let mut socket = Err(invalid("the name has no address"));
        for address in self.address.to_socket_addrs()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let socket = socket?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(READ_TIMEOUT))?;
        let socket = BufReader::new(socket);
        Ok(Connection { endpoint: self.clone(), socket, unread: 0, has_more_chunks: false })
    }
}

impl Connection {
    pub fn post(&mut self, path: &str, headers: &[(&str, &str)], body: &Json) -> io::Result<Head> {
        let headers = [headers, &[("Content-Type", super::JSON)]].concat();
        self.request("POST", path, &headers, body.to_string().as_bytes())
    }

    /// The answer's body is then read from the connection.
    pub fn request(
        &mut self,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> io::Result<Head> {
        io::copy(self, &mut io::sink())?;
        let length = body.len().to_string();
        let mut usual = vec![("Host", &*self.endpoint.address), ("Content-Length", &length)];
        usual.extend(self.endpoint.authorization.as_deref().map(|it| ("Authorization", it)));
        usual.retain(|(name, _)| headers.iter().all(|(given, _)| given != name));
        let mut request = format!("{method} {path} HTTP/1.1\r\n").into_bytes();
        for (name, value) in usual.iter().chain(headers) {
            write!(request, "{name}: {value}\r\n")?;
        }
        self.socket.get_mut().write_all(&[&request, &b"\r\n"[..], body].concat())?;
        let head = self.read_head()?;
        self.has_more_chunks = head.header("transfer-encoding") == Some("chunked");
        self.unread = head.header("content-length").map_or(Ok(0), str::parse).map_err(invalid)?;
        Ok(head)
    }

    fn read_head(&mut self) -> io::Result<Head> {
        let mut bytes = Vec::new();
        let mut limited = (&mut self.socket).take(MAX_HEAD_BYTES);
        while !bytes.ends_with(b"\r\n\r\n") {
            if limited.read_until(b'\n', &mut bytes)? == 0 {
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        response.parse(&bytes).map_err(invalid)?;
        let text =
            |it: &httparse::Header| (it.name.into(), String::from_utf8_lossy(it.value).into());
        let headers = response.headers.iter().map(text).collect();
        Ok(Head { status: response.code.unwrap_or_default(), headers })
    }

    pub fn text(&mut self) -> io::Result<String> {
        io::read_to_string(self)
    }

    /// The next record of a RecordIO body, or `None` at its end.
    pub fn next_event(&mut self) -> io::Result<Option<Json>> {
        let (mut digits, mut byte) = (String::new(), [0]);
        while byte != *b"\n" && digits.len() < 20 {
            if self.read(&mut byte)? == 0 {
                return Ok(None);
            }
            digits.push(byte[0].into());
        }
        let mut record = Vec::new();
        self.take(digits.trim().parse().map_err(invalid)?).read_to_end(&mut record)?;
        Ok(Some(serde_json::from_slice(&record)?))
    }

    pub fn socket(&self) -> &TcpStream {
        self.socket.get_ref()
    }

    fn read_line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match (&mut self.socket).take(MAX_HEAD_BYTES).read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line.trim().to_owned()),
        }
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.unread == 0 && self.has_more_chunks {
            let line = self.read_line()?;
            if line == "0" {
                self.read_line()?;
                self.has_more_chunks = false;
            } else if !line.is_empty() {
                self.unread = u64::from_str_radix(&line, 16).map_err(invalid)?;
            }
        }
        let count = (&mut self.socket).take(self.unread).read(buffer)?;
        if count == 0 && self.unread > 0 && !buffer.is_empty() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.unread -= count as u64;
        Ok(count)
    }
}

fn invalid(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}
