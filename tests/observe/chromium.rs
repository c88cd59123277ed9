//! Headless Chromium, driven over its debugging pipe.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

/// The pipe is descriptors 3 and 4. Only a hang takes as long as the limit.
const START: &str = r#"exec timeout 300 chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;
const FLAGS: &str = "--headless --remote-debugging-pipe --allow-file-access-from-files \
    --window-size=1200,1100 --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update";

pub struct Chromium {
    child: Child,
    replies: BufReader<ChildStdout>,
    session: Value,
    /// All that it has said unasked.
    pub events: Vec<Value>,
    _profile: TempDir,
}

impl Chromium {
    /// Returns once the page has loaded.
    pub fn open(page: &Path) -> Self {
        let profile = tempfile::tempdir().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", START, "chromium"]).args(FLAGS.split_whitespace());
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND");
        command.arg(format!("--user-data-dir={}", profile.path().display()));
        command.args(nix::unistd::geteuid().is_root().then_some("--no-sandbox"));
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let replies = BufReader::new(child.stdout.take().unwrap());
        let (session, events) = (Value::Null, Vec::new());
        let mut this = Self { child, replies, session, events, _profile: profile };
        let target = this.ask("Target.createTarget", json!({"url": "about:blank"}));
        let attach = json!({"targetId": target["targetId"], "flatten": true});
        this.session = this.ask("Target.attachToTarget", attach)["sessionId"].take();
        for domain in ["Page", "Runtime", "Network"] {
            this.ask(&format!("{domain}.enable"), json!({}));
        }
        this.ask("Page.navigate", json!({"url": format!("file://{}", page.display())}));
        this.evaluate("new Promise(done => document.readyState == 'complete' ? done() : onload = () => done())");
        this
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        let mut request = json!({"id": 1, "method": method, "params": params});
        if !self.session.is_null() {
            request["sessionId"] = self.session.clone();
        }
        self.child.stdin.as_ref().unwrap().write_all(format!("{request}\0").as_bytes()).unwrap();
        loop {
            let mut bytes = Vec::new();
            self.replies.read_until(0, &mut bytes).unwrap();
            bytes.pop().expect("chromium is installed, and answers");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            assert!(message["error"].is_null(), "{method}: {message}");
            if message["id"] == 1 {
                return message["result"].take();
            }
            self.events.push(message);
        }
    }

    /// The value of some JavaScript, once it has one.
    pub fn evaluate(&mut self, code: &str) -> Value {
        let params = json!({"expression": code, "awaitPromise": true, "returnByValue": true});
        let mut reply = self.ask("Runtime.evaluate", params);
        assert!(reply["exceptionDetails"].is_null(), "{reply}");
        reply["result"]["value"].take()
    }

    /// `kind` is `mouseMoved`, `mousePressed` or `mouseReleased`, at a point of the element `id`
    /// that is a share of its width across and so many pixels down.
    pub fn mouse(&mut self, kind: &str, id: &str, across: f64, down: f64) {
        let find = format!(
            "{{ const it = $('{id}'); it.scrollIntoView(); it.getBoundingClientRect().toJSON() }}"
        );
        let bounds = self.evaluate(&find);
        let [x, y, width] = ["x", "y", "width"].map(|key| bounds[key].as_f64().unwrap());
        let (x, y) = (x + across * width, y + down);
        let event = json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
        self.ask("Input.dispatchMouseEvent", event);
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        // It exits when its pipe closes, which waiting does first.
        let _ = self.child.wait();
    }
}
