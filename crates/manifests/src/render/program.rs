//! Runs another program in a scratch directory. Neither outlives this process, however that ends.

use std::io::{self, ErrorKind, Read};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::sync::mpsc;
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::bail;
use itertools::Itertools;
use picket_yaml::LARGEST_TEXT;

use crate::input::decode;

/// Its standard input ends when we close it or die. It then removes the directory, and kills its
/// process group. No signal handler could do that after SIGKILL.
const WATCHDOG: &str = r#"read -r _; [ -e "$1" ] && /bin/rm -rf "$1"; kill -KILL 0"#;
/// By default, Go collects garbage several times while Helm starts, which takes a quarter of its time.
const GOGC: &str = "400";

pub(super) struct Scratch {
    directory: PathBuf,
    watchdog: Child,
    /// How long each program may run.
    time_limit: Duration,
}

impl Scratch {
    pub fn new_in(parent: &Path, time_limit: Duration) -> io::Result<Self> {
        let temporary = tempfile::Builder::new().prefix("picket-").tempdir_in(parent)?;
        let directory = temporary.path().canonicalize()?;
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", WATCHDOG, "picket-watchdog"]).arg(&directory).process_group(0);
        let watchdog =
            shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let _ = temporary.keep();
        Ok(Self { directory, watchdog, time_limit })
    }

    /// Where the copy of a path goes.
    pub fn copy_of(&self, path: impl AsRef<Path>) -> PathBuf {
        self.directory.join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    /// The output of the first of `commands` that is installed, each a program and its verb. `cause`
    /// gets its error, which reads as if it had worked on the originals.
    pub fn run(
        &self,
        commands: &[(&str, &str)],
        arguments: &[String],
        cause: impl Fn(&str) -> Option<String>,
    ) -> anyhow::Result<String> {
        for (program, verb) in commands {
            let problem = match self.output(Command::new(program).arg(verb).args(arguments)) {
                Ok(output) if output.status.success() => return Ok(decode(output.stdout)),
                Ok(Output { status, stderr, .. }) => {
                    let stderr = decode(stderr).replace(&*self.directory.to_string_lossy(), "");
                    format!("failed: {}", cause(&stderr).unwrap_or(status.to_string()))
                }
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                Err(error) if error.kind() == ErrorKind::TimedOut => {
                    let seconds = self.time_limit.as_secs();
                    format!("did not end within {seconds} seconds; --render-timeout allows more")
                }
                Err(error) => format!("could not be run: {error}"),
            };
            bail!("{program} {verb} {problem}");
        }
        let needed = commands.iter().map(|(program, _)| program).join(" or ");
        bail!("rendering it needs {needed} on the PATH; --no-render reads the files as they are")
    }

    fn output(&self, command: &mut Command) -> io::Result<Output> {
        command.env("GOGC", env::var_os("GOGC").unwrap_or(GOGC.into()));
        command.process_group(self.watchdog.id().cast_signed()).stdin(Stdio::null());
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let (sender, receiver) = mpsc::channel();
        thread::spawn(move || {
            let stderr = child.stderr.take().map(|stderr| thread::spawn(|| read(stderr)));
            let stdout = child.stdout.take().map(read).unwrap_or_default();
            let stderr = stderr.and_then(|reader| reader.join().ok()).unwrap_or_default();
            sender.send(child.wait().map(|status| Output { status, stdout, stderr })).is_ok()
        });
        receiver.recv_timeout(self.time_limit).map_err(|_| ErrorKind::TimedOut)?
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // This saves the watchdog a process. Waiting closes its input first.
        let _ = fs::remove_dir_all(&self.directory);
        let _ = self.watchdog.wait();
    }
}

/// Past the largest text that we read, the pipe is closed.
fn read(pipe: impl Read) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = pipe.take(LARGEST_TEXT as u64 + 1).read_to_end(&mut bytes);
    bytes
}
