//! Lists from servers that misbehave. Each ends in an error that names the cause.

use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::time::Duration;
use std::{env, thread};

use kube::api::{ApiResource, GroupVersionKind};
use picket_cluster::{Pages, Target};
use picket_testkit::cluster::Scratch;
use serde_json::json;

/// Answers the request for a page of the namespace that names a case.
fn answer(mut socket: &TcpStream, case: &str, index: usize) -> io::Result<()> {
    let page = |token: &str, name: Option<usize>| {
        let items =
            Vec::from_iter(name.map(|name| json!({"metadata": {"name": name.to_string()}})));
        json!({"kind": "PodList", "metadata": {"continue": token}, "items": items}).to_string()
    };
    let next = (index + 1).to_string();
    let body = match case {
        "whole" if index == 250 => page("", Some(index)),
        "whole" => page(&next, index.is_multiple_of(50).then_some(index)),
        "no-items" => r#"{"kind": "PodList", "metadata": {}}"#.into(),
        "status" => r#"{"kind": "Status", "metadata": {}, "status": "Failure"}"#.into(),
        "object" => r#"{"kind": "Pod", "metadata": {"name": "a"}}"#.into(),
        "bare" => r#"{"metadata": {}, "items": null}"#.into(),
        "same-token" => page("1", Some(index)),
        "cycle" => page(&(index % 3 + 1).to_string(), None),
        "same-page" => page(&next, Some(0)),
        "empty" => page(&next, None),
        "endless" => page(&next, Some(index)),
        _ => {
            let status = if case == "trickling-error" { 500 } else { 200 };
            write!(socket, "HTTP/1.1 {status} -\r\nContent-Type: application/json\r\n\r\n")?;
            let (size, pause) = if case == "growing" { (1 << 20, 0) } else { (1, 20) };
            loop {
                socket.write_all(&vec![b' '; size])?;
                thread::sleep(Duration::from_millis(pause));
            }
        }
    };
    let answer = format!("HTTP/1.1 200 -\r\nContent-Length: {}\r\n\r\n{body}", body.len());
    socket.write_all(answer.as_bytes())
}

fn serve(socket: &TcpStream) -> io::Result<()> {
    for line in BufReader::new(socket).lines() {
        if let Some(rest) = line?.strip_prefix("GET /api/v1/namespaces/") {
            let token = rest.split_once("continue=").and_then(|it| it.1.split(['&', ' ']).next());
            let index = token.map_or(0, |token| token.parse().unwrap());
            answer(socket, rest.split('/').next().unwrap(), index)?;
        }
    }
    Ok(())
}

/// The number of objects in a list.
fn count(case: &str, seconds: u64) -> Result<usize, String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let target = Target::find(Some("faulty")).unwrap();
        let client = target.connect(Duration::from_secs(seconds)).await.unwrap();
        let pods = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Pod"));
        let (mut pages, mut count) = (Pages::new(&client, &pods, Some(case)), 0);
        while let Some(page) = pages.next().await {
            count += page.map_err(|error| error.to_string())?.len();
        }
        Ok(count)
    })
}

#[test]
fn a_list_is_whole_or_an_error() {
    // The kubeconfig is named by the environment, which only a new process can be given safely.
    if env::var_os("PICKET_TEST_CHILD").is_none() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let config = json!({
            "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", listener.local_addr().unwrap())}}],
            "contexts": [{"name": "faulty", "context": {"cluster": "c"}}],
        });
        thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                thread::spawn(move || serve(&socket));
            }
        });
        let (folder, mut child) = (Scratch::create(), Command::new(env::current_exe().unwrap()));
        child.env("KUBECONFIG", folder.write("config", config.to_string()));
        return assert!(child.env("PICKET_TEST_CHILD", "1").status().unwrap().success());
    }
    assert_eq!((count("whole", 60), count("no-items", 60)), (Ok(6), Ok(0)));
    for (case, seconds, reason) in [
        ("status", 60, "is not a list"),
        ("object", 60, "is not a list"),
        ("bare", 60, "is not a list"),
        ("same-token", 60, "repeated a continue token"),
        ("cycle", 60, "repeated a continue token"),
        ("same-page", 60, "repeated a page"),
        ("empty", 60, "100 empty pages in a row"),
        ("endless", 60, "10000 pages"),
        ("growing", 60, "larger than 256 MiB"),
        ("trickling", 1, "did not end within 4 s"),
        ("trickling-error", 1, "did not end within 4 s"),
    ] {
        let error = count(case, seconds).expect_err(case);
        assert!(error.contains(reason), "{case}: {error}");
    }
}
