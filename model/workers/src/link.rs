//! A socket as timely's threads see it. They panic when one fails, so here a failure is noted for
//! the workers instead, and never reaches them.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use timely::communication::allocator::zero_copy::stream::Stream;

use crate::Lost;

pub(crate) struct Link {
    pub socket: TcpStream,
    /// Of the other end.
    pub process: usize,
    pub bytes_sent: AtomicU64,
    has_read_all: AtomicBool,
    has_written_all: AtomicBool,
}

impl Link {
    pub fn new(socket: TcpStream, process: usize) -> Self {
        let (bytes_sent, has_read_all, has_written_all) = Default::default();
        Self { socket, process, bytes_sent, has_read_all, has_written_all }
    }

    pub fn has_ended(&self) -> bool {
        self.has_read_all.load(Relaxed) && self.has_written_all.load(Relaxed)
    }
}

#[derive(Clone)]
pub(crate) struct Watched {
    pub link: Arc<Link>,
    pub loss: Arc<OnceLock<Lost>>,
    /// How many of the last bytes read were zero.
    pub zeros: usize,
}

/// Timely ends a stream with a header of zeros, and expects nothing but the end after that.
const GOODBYE: usize = 48;

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (&self.link.socket).read(buffer) {
                Ok(read @ 1..) => {
                    let zeros = buffer[..read].iter().rev().take_while(|&&it| it == 0).count();
                    self.zeros = if zeros == read { self.zeros + zeros } else { zeros };
                    return Ok(read);
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => break,
            }
        }
        self.loss.get_or_init(|| Lost(format!("process {} has gone", self.link.process)));
        self.link.has_read_all.store(true, Relaxed);
        if self.zeros >= GOODBYE {
            return Ok(0);
        }
        loop {
            std::thread::park();
        }
    }
}

/// What breaks a write ends the reading too.
impl Write for Watched {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if (&self.link.socket).write_all(bytes).is_err() {
            let _ = self.link.socket.shutdown(Shutdown::Both);
        }
        self.link.bytes_sent.fetch_add(bytes.len() as u64, Relaxed);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for Watched {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    fn set_nonblocking(&self, nonblocking: bool) -> io::Result<()> {
        self.link.socket.set_nonblocking(nonblocking)
    }

    fn shutdown(&self, how: Shutdown) -> io::Result<()> {
        let _ = self.link.socket.shutdown(how);
        self.link.has_written_all.store(true, Relaxed);
        Ok(())
    }
}
