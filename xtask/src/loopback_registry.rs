//! A throw-away OCI registry on loopback.

use std::net::TcpStream;
use std::process::{Command, Stdio};

use picket_testkit::cluster::{Process, free_port, wait_for};

/// `crane registry serve`, with its contents in memory, until this value is dropped.
pub struct LoopbackRegistry {
    address: String,
    _server: Process,
}

impl LoopbackRegistry {
    /// Starts it and waits until it listens.
    pub fn start() -> Self {
        let address = format!("127.0.0.1:{}", free_port());
        let mut crane = Command::new("crane");
        crane.args(["registry", "serve", "--address", &address]);
        let mut server =
            Process::spawn(crane.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
        wait_for("crane's registry", || {
            assert!(server.exit_status().is_none(), "crane cannot serve on {address}");
            TcpStream::connect(&address).is_ok()
        });
        Self { address, _server: server }
    }

    /// `127.0.0.1:PORT`.
    pub fn address(&self) -> &str {
        &self.address
    }
}
