//! Repeats a request that the server has asked to be sent later, and limits each answer.
//!
//! This is below the client, so it repeats one page of a list and not the whole list. kube's own
//! policy is not used: it also repeats a bare 503 for many minutes, and has no time limit.

use std::time::Duration;

use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{Request, Response, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::Client;
use kube::client::Body;
use tower::BoxError;

/// As many as kubectl makes.
const MOST_RETRIES: u32 = 10;
/// The pause after a first 429 that names none. It doubles six times at most.
const FIRST_PAUSE: Duration = Duration::from_millis(100);
/// A server that asks for more than this is reported, and not waited for.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
/// A page of 500 objects fits if they have half a MiB each.
const LARGEST_ANSWER_MIB: usize = 256;

/// `timeout` is for the start of an answer, and is counted afresh for each retry. The rest may take
/// four times as long, except in a watch, which kube's watcher ends if it falls silent.
pub async fn send(
    client: &Client,
    request: Request<Body>,
    timeout: Duration,
) -> Result<Response<Body>, BoxError> {
    let (head, body) = request.into_parts();
    let body = body.collect_bytes().await?;
    let is_watch = head.uri.query().is_some_and(|it| it.split('&').any(|it| it == "watch=true"));
    let mut retries = 0;
    loop {
        let attempt = client.send(Request::from_parts(head.clone(), body.clone().into()));
        let response = tokio::time::timeout(timeout, attempt).await.map_err(|_| {
            format!("the API server did not answer within {} s", timeout.as_secs())
        })??;
        match pause(&response, retries) {
            Some(pause) => tokio::time::sleep(pause).await,
            None if is_watch && response.status().is_success() => return Ok(response),
            None => return read_whole(without_error_page(response), 4 * timeout).await,
        }
        retries += 1;
    }
}

/// An answer must neither trickle nor grow for ever.
async fn read_whole(
    response: Response<Body>,
    timeout: Duration,
) -> Result<Response<Body>, BoxError> {
    let (head, body) = response.into_parts();
    let body = Limited::new(body, LARGEST_ANSWER_MIB << 20).collect();
    match tokio::time::timeout(timeout, body).await {
        Ok(Ok(body)) => Ok(Response::from_parts(head, body.to_bytes().into())),
        Ok(Err(error)) if error.is::<LengthLimitError>() => {
            Err(format!("the server's answer is larger than {LARGEST_ANSWER_MIB} MiB").into())
        }
        Ok(Err(error)) => Err(error),
        Err(_) => {
            Err(format!("the server's answer did not end within {} s", timeout.as_secs()).into())
        }
    }
}

fn pause(response: &Response<Body>, retries: u32) -> Option<Duration> {
    let header = response.headers().get(RETRY_AFTER);
    let asked = header.and_then(|it| it.to_str().ok()?.parse().ok()).map(Duration::from_secs);
    let pause = match response.status() {
        StatusCode::TOO_MANY_REQUESTS => asked.or(Some(FIRST_PAUSE * (1 << retries.min(6)))),
        status => asked.filter(|_| status.is_server_error()),
    };
    pause.filter(|&pause| retries < MOST_RETRIES && pause <= LONGEST_PAUSE)
}

/// kube would make a gateway's whole error page the message, and such pages echo requests.
fn without_error_page(response: Response<Body>) -> Response<Body> {
    let (status, content_type) = (response.status(), response.headers().get(CONTENT_TYPE));
    let is_json = content_type.is_some_and(|it| it.as_bytes().starts_with(b"application/json"));
    if status.is_success() || is_json {
        return response;
    }
    response.map(|_| format!("the server answered {status}").into_bytes().into())
}
