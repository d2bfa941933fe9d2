//! How long to wait before trying again.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(30);

/// How often `--once` tries anything before it gives up.
pub const ATTEMPTS_WHEN_ONCE: u32 = 5;

/// The pause after this many failures in a row. It doubles, and is jittered so that many
/// namespaces that failed together do not return together.
pub fn delay(failures: u32) -> Duration {
    let Some(doublings) = failures.checked_sub(1) else { return Duration::ZERO };
    let full = FIRST.saturating_mul(2_u32.saturating_pow(doublings)).min(LONGEST);
    full.mul_f64(0.5 + fastrand::f64() / 2.0)
}

/// Sleeps until the deadline, or for ever if there is none.
pub async fn sleep_until(deadline: Option<std::time::Instant>) {
    match deadline {
        Some(deadline) => tokio::time::sleep_until(deadline.into()).await,
        None => std::future::pending().await,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_up_to_a_limit() {
        assert_eq!(delay(0), Duration::ZERO);
        assert!((FIRST / 2..=FIRST).contains(&delay(1)));
        assert!((FIRST * 4..=FIRST * 8).contains(&delay(4)));
        assert!((LONGEST / 2..=LONGEST).contains(&delay(u32::MAX)));
    }
}
