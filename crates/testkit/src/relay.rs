//! An HTTP relay on loopback: a proxy that records its tunnels, or a gateway that misbehaves.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Instant;

use serde_json::json;

use crate::cluster::{Cluster, Process, free_port, http_get, wait_for};

/// An answer that the relay gives in the server's place.
pub struct Reply {
    /// The HTTP status code.
    pub status: u16,
    /// Whole header lines, such as `Retry-After: 1`.
    pub headers: Vec<String>,
    /// The body.
    pub body: String,
}

/// A request that has reached the relay.
#[derive(Clone, Debug)]
pub struct Seen {
    /// Its first line, such as `GET /api HTTP/1.1`.
    pub line: String,
    /// When it came.
    pub at: Instant,
    /// Whether the relay answered it in the server's place.
    pub was_intercepted: bool,
}

/// Passes requests and `CONNECT` tunnels on to one loopback port, whichever host they name.
pub struct Relay {
    port: u16,
    seen: Arc<Mutex<Vec<Seen>>>,
    _kubectl_proxy: Option<Process>,
}

impl Relay {
    /// `intercept` gets the first line of each request, and may answer it.
    pub fn start(
        upstream: u16,
        intercept: impl Fn(&str) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port");
        let port = listener.local_addr().expect("an address").port();
        let seen = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&seen);
        let decide = Arc::new(move |line: &str| {
            let (at, reply) = (Instant::now(), intercept(line));
            let request = Seen { line: line.to_owned(), at, was_intercepted: reply.is_some() };
            log.lock().expect("the log").push(request);
            reply
        });
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let decide = Arc::clone(&decide);
                thread::spawn(move || relay(&client, upstream, &*decide));
            }
        });
        Self { port, seen, _kubectl_proxy: None }
    }

    /// A plain HTTP gateway to a cluster. Requests get the rights of `kubeconfig`.
    pub fn gateway(
        cluster: &Cluster,
        kubeconfig: &Path,
        intercept: impl Fn(&str) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let port = free_port();
        let mut kubectl = cluster.kubectl();
        kubectl.env("KUBECONFIG", kubeconfig).args(["proxy", &format!("--port={port}")]);
        let proxy = Process::spawn_logged(&mut kubectl, &cluster.scratch().path("proxy.log"));
        wait_for("kubectl proxy", || http_get(port, "/version").is_some());
        Self { _kubectl_proxy: Some(proxy), ..Self::start(port, intercept) }
    }

    /// The relay's address, as `http://127.0.0.1:PORT`.
    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Writes a kubeconfig that has the relay as its server, and `namespace` as its default.
    pub fn kubeconfig(&self, cluster: &Cluster, namespace: &str) -> PathBuf {
        let config = json!({
            "current-context": "relay",
            "clusters": [{"name": "relay", "cluster": {"server": self.url()}}],
            "contexts": [{"name": "relay", "context": {"cluster": "relay", "namespace": namespace}}],
        });
        cluster.scratch().write(&format!("relay-{}", self.port), config.to_string())
    }

    /// The requests since the last call, in the order in which they came.
    pub fn take_seen(&self) -> Vec<Seen> {
        std::mem::take(&mut self.seen.lock().expect("the log"))
    }
}

/// Answers every `nth` request as an overloaded API server does.
pub fn throttle_every(nth: usize) -> impl Fn(&str) -> Option<Reply> + Send + Sync {
    let count = AtomicUsize::new(1);
    move |_| {
        count.fetch_add(1, Ordering::Relaxed).is_multiple_of(nth).then(|| Reply {
            status: 429,
            headers: vec!["Retry-After: 1".into(), "Content-Type: text/plain".into()],
            body: "Too many requests, please try again later.\n".into(),
        })
    }
}

/// Serves one request. The connection then closes, so that the relay sees every request.
fn relay(
    mut client: &TcpStream,
    upstream: u16,
    decide: &dyn Fn(&str) -> Option<Reply>,
) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut from_client = BufReader::new(client);
    let lines = (&mut from_client).lines().map_while(Result::ok);
    let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
    let Some(line) = head.first() else { return Ok(()) };
    if let Some(Reply { status, mut headers, body }) = decide(line) {
        headers.push(format!("Content-Length: {}\r\nConnection: close", body.len()));
        let answer = format!("HTTP/1.1 {status} -\r\n{}\r\n\r\n{body}", headers.join("\r\n"));
        client.write_all(answer.as_bytes())?;
        // Closing with an unread body would reset the connection.
        return io::copy(&mut from_client, &mut io::sink()).map(drop);
    }
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, upstream))?;
    server.set_nodelay(true)?;
    if line.starts_with("CONNECT ") {
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    } else {
        let head = format!("{}\r\nConnection: close\r\n\r\n", head.join("\r\n"));
        (&server).write_all(head.as_bytes())?;
    }
    thread::scope(|scope| {
        scope.spawn(|| {
            let _ = io::copy(&mut &server, &mut client);
            client.shutdown(Shutdown::Write)
        });
        let _ = io::copy(&mut from_client, &mut &server);
        server.shutdown(Shutdown::Both)
    })
}
