//! Waits for the policies of the input to protect, before an older protection is given up.
//!
//! Kubewarden drops or narrows a webhook at once, but adds one only after its policy server has
//! rolled out, which takes up to a minute and may never happen.

use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use futures_util::future::join_all;
use serde_json::Value;

use crate::activation::{Activation, protects};
use crate::cluster::Handle;
use crate::report::Effect;

const POLL_INTERVAL: Duration = Duration::from_millis(200);
/// An API server recompiles its own admission policies once a second, and reports nothing.
const NATIVE_DELAY: Duration = Duration::from_secs(2);

/// The policies of the input that may have to take over from others.
#[derive(Default)]
pub struct Successors {
    /// Kubewarden's policies in protect mode.
    pending: Vec<(Handle, Activation)>,
    /// When the last of Kubernetes' own policies and bindings that this run wrote is in force.
    native_deadline: Option<Instant>,
}

impl Successors {
    pub fn add(&mut self, handle: &Handle, spec: &Value, effect: Effect, activation: Activation) {
        if handle.kind.is_kubewardens() && protects(spec) {
            self.pending.push((handle.clone(), activation));
        } else if !handle.kind.is_kubewardens() && effect != Effect::Unchanged {
            self.native_deadline = Some(Instant::now() + NATIVE_DELAY);
        }
    }

    /// Returns once each successor that `is_needed` has been seen to protect.
    pub async fn wait(
        &mut self,
        is_needed: impl Fn(&Activation) -> bool,
        timeout: Duration,
    ) -> anyhow::Result<()> {
        let start = Instant::now();
        let watch = async |(handle, mut activation): (Handle, Activation)| loop {
            let title = &handle.title;
            let live = handle.get().await.with_context(|| format!("{title} cannot be read"))?;
            let live = live.with_context(|| format!("{title} has been deleted"))?;
            if activation.is_complete(&live, Instant::now()) {
                return Ok(());
            }
            ensure!(
                start.elapsed() < timeout,
                "{title} does not protect yet after {} s; check its policy server and \
                 Kubewarden's controller, then apply again",
                timeout.as_secs()
            );
            tokio::time::sleep(POLL_INTERVAL).await;
        };
        let needed = self.pending.extract_if(.., |(_, activation)| is_needed(activation));
        join_all(needed.map(watch)).await.into_iter().collect::<anyhow::Result<()>>()?;
        if let Some(deadline) = self.native_deadline.take() {
            tokio::time::sleep_until(deadline.into()).await;
        }
        Ok(())
    }
}
