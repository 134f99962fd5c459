//! A temporary folder and one program at a time running in it. Neither outlives flatload.
//!
//! A killed process cannot clean up, so a watchdog shell does. It reads a pipe that only flatload keeps
//! open, and acts when the pipe closes: on drop, on a panic and on `kill -9` alike.

use std::fs::{self, File, Permissions};
use std::io::{self, PipeWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use tempfile::TempDir;

const LOG_FILE: &str = "server.log";

/// Each line of input names the process group now running, or is empty when there is none.
/// The data is thrown away, so a clean shutdown would only take longer. A dying server may add one more file.
const WATCHDOG: &str = r#"
trap '' HUP INT TERM
group=
while read -r line; do group=$line; done
[ -z "$group" ] || kill -s KILL -- "-$group"
rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
"#;

/// The program reports itself before it starts, so at no moment is it unknown to the watchdog.
const LAUNCHER: &str = r#"echo $$ && exec "$@" >&2"#;

pub struct Supervisor {
    folder: TempDir,
    watchdog: Child,
    /// This is `None` only while the supervisor is being dropped.
    lifeline: Option<PipeWriter>,
    program: Option<Child>,
}

impl Supervisor {
    pub fn new() -> io::Result<Self> {
        // The folder is private, because it holds the password and the server's socket.
        let folder = tempfile::Builder::new()
            .prefix("flatload-")
            .permissions(Permissions::from_mode(0o700))
            .tempdir()?;
        let (reader, lifeline) = io::pipe()?;
        let watchdog = shell(WATCHDOG)
            .arg(folder.path())
            .stdin(reader)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        Ok(Self { folder, watchdog, lifeline: Some(lifeline), program: None })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs `command` in the folder, with a new log. The previous program must have ended.
    pub fn spawn(&mut self, command: &Command) -> io::Result<()> {
        let program = shell(LAUNCHER)
            .arg(command.get_program())
            .args(command.get_args())
            .envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))))
            .current_dir(self.folder())
            .stdin(Stdio::null())
            .stdout(self.lifeline()?.try_clone()?)
            .stderr(File::create(self.folder().join(LOG_FILE))?)
            .spawn()?;
        self.program = Some(program);
        Ok(())
    }

    /// How the program ended, or `None` while it runs.
    pub fn exit_status(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = self.program.as_mut().ok_or(io::ErrorKind::NotFound)?.try_wait()?;
        if status.is_some() {
            // The process id is free for reuse now, so the watchdog must forget it.
            self.lifeline()?.write_all(b"\n")?;
        }
        Ok(status)
    }

    /// What the program has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.folder().join(LOG_FILE)).unwrap_or_default()).into_owned()
    }

    fn lifeline(&self) -> io::Result<&PipeWriter> {
        self.lifeline.as_ref().ok_or_else(|| io::ErrorKind::BrokenPipe.into())
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.lifeline = None;
        let _ = self.watchdog.wait();
        if let Some(program) = &mut self.program {
            // This is in case someone killed the watchdog. `TempDir` stands in for it likewise.
            let _ = program.kill();
            let _ = program.wait();
        }
    }
}

/// The shell runs in a process group of its own, so that it is out of reach of the terminal's Ctrl-C, and can be killed
/// with its children.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "flatload-sandbox"]).process_group(0);
    command
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn dropping_ends_the_program_with_its_children_and_removes_the_folder() {
        let mut supervisor = Supervisor::new().unwrap();
        let folder = supervisor.folder().to_owned();
        let fifo = folder.join("fifo");
        assert!(Command::new("mkfifo").arg(&fifo).status().unwrap().success());
        supervisor.spawn(Command::new("sh").args(["-c", "sleep 600 >fifo; true"])).unwrap();
        let mut output_of_sleep = File::open(fifo).unwrap();
        assert_eq!(supervisor.exit_status().unwrap(), None);

        drop(supervisor);

        let (ended, has_ended) = std::sync::mpsc::channel();
        std::thread::spawn(move || ended.send(io::copy(&mut output_of_sleep, &mut io::sink())));
        assert!(has_ended.recv_timeout(Duration::from_secs(30)).is_ok());
        assert!(!folder.exists());
    }
}
