//! `/healthz`, `/readyz` and `/metrics`.

use std::time::Duration;

use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Response, StatusCode, header};
use hyper_util::rt::TokioIo;
use tokio::net::TcpListener;

use crate::backoff;
use crate::metrics::Metrics;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
const PLAIN: &str = "text/plain; charset=utf-8";
/// An idle or slow client does not hold its connection for longer.
const CONNECTION_LIFETIME: Duration = Duration::from_secs(10);

/// It shares the controller's one thread, so `/healthz` also goes quiet if that is stuck.
pub async fn serve(listener: TcpListener, metrics: Metrics) {
    loop {
        let Ok((stream, _)) = listener.accept().await else {
            // Out of file descriptors, most likely.
            tokio::time::sleep(backoff::delay(1)).await;
            continue;
        };
        let metrics = metrics.clone();
        let service =
            service_fn(move |request| std::future::ready(answer(request.uri().path(), &metrics)));
        let connection =
            http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service);
        tokio::spawn(tokio::time::timeout(CONNECTION_LIFETIME, connection));
    }
}

fn answer(path: &str, metrics: &Metrics) -> hyper::http::Result<Response<String>> {
    let (status, content_type, body) = match path {
        "/metrics" => (StatusCode::OK, OPEN_METRICS, metrics.encode()),
        "/readyz" if metrics.ready.get() == 0 => {
            (StatusCode::SERVICE_UNAVAILABLE, PLAIN, "not in step with the API server\n".into())
        }
        "/healthz" | "/readyz" => (StatusCode::OK, PLAIN, "ok\n".into()),
        _ => (StatusCode::NOT_FOUND, PLAIN, "try /healthz, /readyz or /metrics\n".into()),
    };
    Response::builder().status(status).header(header::CONTENT_TYPE, content_type).body(body)
}
