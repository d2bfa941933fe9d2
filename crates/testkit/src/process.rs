//! Child processes and folders that cannot outlive the test process.
//!
//! `Drop` is not enough: it never runs for a static, nor when the test is killed.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};

use crate::wait::poll_until;

/// A shell that runs a script when its input closes, which the kernel does when we end.
struct Watchdog(Child);

impl Watchdog {
    fn arm(script: &str, argument: impl AsRef<OsStr>) -> Self {
        let shell = Command::new("sh")
            .args(["-c", &format!("read -r _; {script}"), "watchdog"])
            .arg(argument)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            // Out of reach of the Ctrl-C that ends the test.
            .process_group(0)
            .spawn();
        Self(shell.expect("sh starts"))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// A child process that is killed when this value is dropped or the test process ends.
pub struct Process {
    child: Child,
    /// Disarmed once the child is reaped, since its id may then go to another process.
    watchdog: Option<Watchdog>,
}

impl Process {
    /// Starts the command, with whatever standard streams it has been given.
    pub fn spawn(command: &mut Command) -> Self {
        let child = command.spawn().unwrap_or_else(|error| {
            panic!("cannot start {:?} (is it on the PATH?): {error}", command.get_program())
        });
        let watchdog = Some(Watchdog::arm(r#"kill -KILL "$1""#, child.id().to_string()));
        Self { child, watchdog }
    }

    /// Starts the command with its output and errors appended to a file.
    pub fn spawn_logged(command: &mut Command, log: &Path) -> Self {
        let file = File::options().create(true).append(true).open(log).expect("a log file");
        let copy = file.try_clone().expect("a second handle on the log");
        Self::spawn(command.stdin(Stdio::null()).stdout(file).stderr(copy))
    }

    /// The process id.
    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// How the process ended, if it has.
    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        let status = self.child.try_wait().expect("the child's status")?;
        self.watchdog = None;
        Some(status)
    }

    /// Sends SIGTERM and waits for the process to end.
    pub fn terminate(&mut self) -> ExitStatus {
        if self.exit_status().is_none() {
            let id = self.id().to_string();
            let sent = Command::new("sh").args(["-c", r#"kill -TERM "$0""#, &id]).status();
            assert!(sent.expect("sh starts").success(), "cannot signal process {id}");
        }
        poll_until("the process to end", || self.exit_status())
    }

    /// Kills the process and waits for it to end.
    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.watchdog = None;
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A temporary folder that is removed when this value is dropped or the test process ends.
pub struct Scratch {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    /// Makes an empty folder.
    pub fn create() -> Self {
        let private = Permissions::from_mode(0o700);
        let folder = tempfile::Builder::new().prefix("picket-").permissions(private).tempdir();
        let folder = folder.expect("a temporary folder");
        // The pause lets the servers that write there die first.
        let _watchdog = Watchdog::arm(r#"sleep 1; rm -rf -- "$1""#, folder.path());
        Self { folder, _watchdog }
    }

    /// A path inside the folder.
    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Writes a file inside the folder and returns its path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::write(&path, contents).expect(name);
        path
    }
}

/// Runs a command to its end and returns its output. Panics with its errors if it fails.
#[track_caller]
pub fn stdout_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).expect("UTF-8 output")
}
