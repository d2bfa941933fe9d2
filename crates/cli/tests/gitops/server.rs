//! A chart repository and a registry on loopback, which have the chart `web` in some versions.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use picket_testkit::cluster::stdout_of;
use xtask::loopback_registry::LoopbackRegistry;

use crate::{Repository, chart};

const VERSIONS: [&str; 3] = ["1.0.0", "1.2.0", "2.0.0"];
/// `user:hunter2`, in Base64.
const LOGIN: &str = "Basic dXNlcjpodW50ZXIy";

fn packaged() -> Repository {
    let charts = Repository::with(&VERSIONS.map(|it| chart(it, "web", it)).concat());
    stdout_of(&mut charts.command("helm", &format!("package {}", VERSIONS.join(" "))));
    stdout_of(&mut charts.command("helm", "repo index ."));
    charts
}

/// It serves the same under `/private`, to those who log in.
pub struct ChartRepository {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl ChartRepository {
    pub fn start() -> Self {
        let (charts, listener) = (packaged(), TcpListener::bind("127.0.0.1:0").unwrap());
        let names = VERSIONS.iter().map(|it| format!("web-{it}.tgz")).chain(["index.yaml".into()]);
        let files = Vec::from_iter(names.map(|it| (std::fs::read(charts.path(&it)).unwrap(), it)));
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            requests: Arc::default(),
        };
        let requests = server.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
                let path = head[0].split([' ', '?']).nth(1).unwrap();
                requests.lock().unwrap().push(path.to_owned());
                let is_refused =
                    path.starts_with("/private") && !head.iter().any(|it| it.ends_with(LOGIN));
                let (status, body) = match files.iter().find(|(_, name)| path.ends_with(name)) {
                    _ if is_refused => ("401 Unauthorized", &[][..]),
                    Some((body, _)) => ("200 OK", &body[..]),
                    None => ("404 Not Found", &[][..]),
                };
                let head = format!(
                    "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n",
                    body.len()
                );
                stream.write_all(&[head.as_bytes(), body].concat()).unwrap();
            }
        });
        server
    }

    /// The paths that were asked for since the last call.
    pub fn requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

/// The registry, and the URL under which it has the chart.
pub fn registry() -> (LoopbackRegistry, String) {
    let (registry, charts) = (LoopbackRegistry::start(), packaged());
    let url = format!("oci://{}/charts", registry.address());
    for version in VERSIONS {
        stdout_of(
            &mut charts.command("helm", &format!("push --plain-http web-{version}.tgz {url}")),
        );
    }
    (registry, url)
}

/// The address of a proxy that lets through to `registry` only those who log in.
pub fn guarded(registry: &LoopbackRegistry) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, inner) = (listener.local_addr().unwrap(), registry.address().to_owned());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            // A client that tries TLS first is turned away at once.
            let mut first = [0];
            if stream.peek(&mut first).is_err() || !first[0].is_ascii_uppercase() {
                continue;
            }
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
            if head.iter().any(|it| it.ends_with(LOGIN)) {
                let mut inner = TcpStream::connect(&inner).unwrap();
                write!(inner, "{}\r\nConnection: close\r\n\r\n", head.join("\r\n")).unwrap();
                std::io::copy(&mut inner, &mut stream).unwrap();
            } else {
                let challenge = "HTTP/1.1 401 Unauthorized\r\nWWW-Authenticate: Basic realm=\"a\"";
                write!(stream, "{challenge}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n")
                    .unwrap();
            }
        }
    });
    address.to_string()
}
