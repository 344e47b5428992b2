//! Lets the program's processes in, and carries news from other threads to the main loop.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::sync::mpsc::{self, Receiver, Sender};
use std::{io, thread};

use clferry_protocol::ProgramId;
use clferry_protocol::channel::Peer;
use clferry_protocol::wire::{BuildFailure, Ticket};

use super::ProcessId;
use crate::building::Product;
use crate::runner::Message;

pub enum News {
    Arrived(ProcessId, Box<Peer>),
    Gone(ProcessId),
    Built {
        asker: (ProcessId, Ticket),
        id: ProgramId,
        product: Result<Product, BuildFailure>,
    },
    /// See [`Fed::Exited`](crate::runner::job::Fed::Exited).
    Exited(i32),
}

#[derive(Clone)]
pub struct Herald {
    news: Sender<News>,
    main_loop: Sender<Message>,
}

/// Its socket has no file, so a run that is killed leaves none behind.
pub struct Door {
    pub name: String,
    pub herald: Herald,
    address: SocketAddr,
    news: Option<Receiver<News>>,
}

impl Herald {
    /// Tells whether anybody listens.
    pub fn tell(&self, news: News) -> bool {
        self.news.send(news).is_ok() && self.wake()
    }

    fn wake(&self) -> bool {
        self.main_loop.send(Message::Wake).is_ok()
    }

    /// Until the process is gone.
    fn attend(&self, id: ProcessId, socket: UnixStream) {
        let Ok((peer, mut doorbell)) = Peer::greet(socket) else { return };
        self.tell(News::Arrived(id, peer.into()));
        while doorbell.wait() && self.wake() {}
        self.tell(News::Gone(id));
    }
}

impl Door {
    pub fn open(main_loop: Sender<Message>) -> io::Result<Self> {
        let name = format!("clferry-{:032x}", fastrand::u128(..));
        let address = SocketAddr::from_abstract_name(&name)?;
        let (listener, (news, inbox)) = (UnixListener::bind_addr(&address)?, mpsc::channel());
        let herald = Herald { news, main_loop };
        let porter = herald.clone();
        thread::Builder::new().name("door".into()).spawn(move || {
            // News of nobody shows whether the door is still wanted.
            let open = listener.incoming().take_while(|_| porter.news.send(News::Gone(ProcessId(0))).is_ok());
            for (id, socket) in (1..).map(ProcessId).zip(open.flatten()) {
                let porter = porter.clone();
                let _ =
                    thread::Builder::new().name("doorbell".into()).spawn(move || porter.attend(id, socket));
            }
        })?;
        Ok(Self { name, herald, address, news: Some(inbox) })
    }

    pub fn news(&self) -> Option<News> {
        self.news.as_ref()?.try_recv().ok()
    }
}

impl Drop for Door {
    fn drop(&mut self) {
        self.news = None;
        let _ = UnixStream::connect_addr(&self.address);
    }
}
