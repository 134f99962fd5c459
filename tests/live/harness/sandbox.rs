//! Commands that start a server of their own.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::{env, fs, thread};

use tempfile::TempDir;

use super::Server;
use crate::common::{Outcome, flatload};

/// A running command with a temporary folder to itself. A server's arguments name its data folder,
/// which tells this command's processes from those of other tests.
pub struct Background {
    child: Option<Child>,
    temp: TempDir,
}

impl Background {
    pub fn start(args: &[&str]) -> Self {
        let temp = TempDir::new().unwrap();
        let malloc = env::var("FLATLOAD_TEST_SERVER_MALLOC").map(|tunables| ("GLIBC_TUNABLES", tunables));
        let child = flatload(temp.path()).env("TMPDIR", temp.path()).envs(malloc).args(args).spawn().unwrap();
        Self { child: Some(child), temp }
    }

    pub fn processes(&self) -> Vec<String> {
        let list = Command::new("ps").args(["-A", "-ww", "-o", "pid=,args="]).output().unwrap().stdout;
        let folder = self.temp.path().to_str().unwrap();
        String::from_utf8_lossy(&list).lines().filter(|line| line.contains(folder)).map(Into::into).collect()
    }

    pub fn wait_for_its_server(&mut self) {
        while self.processes().is_empty() {
            if self.child.as_mut().unwrap().try_wait().unwrap().is_some() {
                panic!("it ended before a server was seen\n{}", self.finish());
            }
            thread::sleep(std::time::Duration::from_millis(20));
        }
    }

    /// Waits for the next URL that a sandbox prints.
    pub fn next_server(&mut self, like: &Server) -> Server {
        let mut line = String::new();
        let stdout = self.child.as_mut().unwrap().stdout.as_mut().unwrap();
        BufReader::new(stdout).read_line(&mut line).unwrap();
        assert!(!line.is_empty(), "the sandbox printed no URL\n{}", self.finish());
        Server { name: like.name, url: line.trim().parse().unwrap() }
    }

    /// Signals flatload alone, so that stopping the server is left to it.
    pub fn signal(&self, name: &str) {
        send_signal(name, self.child.as_ref().unwrap().id());
    }

    pub fn kill_its_server(&self) {
        let server = self.processes().into_iter().find(|line| line.contains("--pid-file=")).unwrap();
        send_signal("KILL", server.split_whitespace().next().unwrap().parse().unwrap());
    }

    pub fn finish(&mut self) -> Outcome {
        Outcome::wait(self.child.take().unwrap())
    }

    #[track_caller]
    pub fn left_nothing(&self) {
        assert_eq!(self.processes(), [""; 0], "processes were left");
        let files: Vec<_> = fs::read_dir(&self.temp).unwrap().collect();
        assert!(files.is_empty(), "files were left: {files:?}");
    }
}

pub fn send_signal(signal: &str, process: u32) {
    let kill = format!("kill -s {signal} {process}");
    Command::new("sh").args(["-c", &kill]).stderr(Stdio::null()).status().unwrap();
}

impl Drop for Background {
    fn drop(&mut self) {
        if self.child.is_some() {
            self.signal("TERM");
            let _ = self.child.take().map(Child::wait_with_output);
        }
    }
}

/// A new server, for tests that change global settings. It takes seconds to start.
pub struct Sandbox {
    pub server: Server,
    pub command: Background,
}

impl Sandbox {
    /// The `settings` come after those that `scripts/test` gives all servers, and so override them.
    pub fn like(server: &Server, settings: &[&str]) -> Self {
        let usual = env::var("FLATLOAD_TEST_SERVER_OPTIONS").unwrap_or_default();
        let usual: Vec<_> = usual.split_whitespace().collect();
        Self::with_arguments(server, &[&["--"], usual.as_slice(), settings].concat())
    }

    pub fn with_arguments(like: &Server, args: &[&str]) -> Self {
        let mut command = Background::start(&[&["sandbox", "--server", like.name], args].concat());
        Self { server: command.next_server(like), command }
    }
}
