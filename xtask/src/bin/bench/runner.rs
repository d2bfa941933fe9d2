//! Times requests: in the real policy-server if there is one, or else in the embedded host.

use std::collections::btree_map::{BTreeMap, Entry};
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use xtask::host::Host;
use xtask::policy_server::PolicyServer;

/// A module with its settings. It is referred to by its position.
pub struct Contestant {
    pub module: PathBuf,
    pub settings: Value,
}

pub enum Runner {
    Server(PolicyServer),
    Embedded(BTreeMap<PathBuf, Host>, Vec<Contestant>),
}

impl Runner {
    pub fn start(contestants: Vec<Contestant>) -> Result<Self> {
        if let Some(program) = PolicyServer::program() {
            let mut policies = json!({});
            for (position, Contestant { module, settings }) in contestants.iter().enumerate() {
                let url = format!("file://{}", module.canonicalize()?.display());
                policies[format!("p{position}")] =
                    json!({"module": url, "settings": settings, "allowedToMutate": true});
            }
            return Ok(Self::Server(PolicyServer::start(&program, &policies)?));
        }
        let mut hosts = BTreeMap::new();
        for Contestant { module, .. } in &contestants {
            if let Entry::Vacant(entry) = hosts.entry(module.clone()) {
                entry.insert(Host::load(module)?);
            }
        }
        Ok(Self::Embedded(hosts, contestants))
    }

    pub fn method(&self) -> &'static str {
        match self {
            Self::Server(_) => "CPU time of policy-server, one worker",
            Self::Embedded(..) => "Elapsed time in the embedded host, without HTTP",
        }
    }

    pub fn verdict(&self, contestant: usize, request: &Value) -> Result<&'static str> {
        let response = self.answer(contestant, &review(request))?;
        Ok(match (response["allowed"] == true, response["patch"].is_null()) {
            (false, _) => "deny",
            (true, false) => "mutate",
            (true, true) => "allow",
        })
    }

    pub fn seconds_per_request(
        &self,
        contestant: usize,
        request: &Value,
        count: u32,
    ) -> Result<f64> {
        let (review, origin) = (review(request), Instant::now());
        let clock = || match self {
            Self::Server(server) => cpu_seconds(server.id()),
            Self::Embedded(..) => Ok(origin.elapsed().as_secs_f64()),
        };
        let start = clock()?;
        for _ in 0..count {
            self.answer(contestant, &review)?;
        }
        Ok((clock()? - start) / f64::from(count))
    }

    fn answer(&self, contestant: usize, review: &[u8]) -> Result<Value> {
        let response = match self {
            Self::Server(server) => {
                server.review(&format!("p{contestant}"), review)?["response"].take()
            }
            Self::Embedded(hosts, contestants) => {
                let Contestant { module, settings } = &contestants[contestant];
                let review: Value = serde_json::from_slice(review)?;
                json!(hosts[module].admit(&review["request"], settings))
            }
        };
        // A crash is quick, and must not pass for a result.
        ensure!(response["status"]["code"] != 500, "a module failed: {}", response["status"]);
        Ok(response)
    }
}

fn review(request: &Value) -> Vec<u8> {
    format!(
        r#"{{"apiVersion":"admission.k8s.io/v1","kind":"AdmissionReview","request":{request}}}"#
    )
    .into_bytes()
}

/// To the nanosecond, which `/proc/PID/stat` is not.
fn cpu_seconds(process: u32) -> Result<f64> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).context("this needs Linux")?;
    let mut nanoseconds = 0.0;
    for thread in threads {
        let statistics = std::fs::read_to_string(thread?.path().join("schedstat"))?;
        nanoseconds += statistics.split(' ').next().unwrap_or_default().parse::<f64>()?;
    }
    Ok(nanoseconds / 1e9)
}
