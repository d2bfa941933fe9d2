//! Chooses the proxy for an API server by the rules of Go, in which kubectl is written.

use std::net::IpAddr;

use http::Uri;
use ipnet::IpNet;
use percent_encoding::percent_decode_str;

use crate::error::Error;

/// A kubeconfig's `proxy-url` always applies. The environment's proxy spares loopback and the
/// hosts in `NO_PROXY`. `variable` looks a name up in the environment.
pub fn choose(
    server: &Uri,
    proxy_url: Option<String>,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<Option<Uri>, Error> {
    let variable = |name: &str| {
        let mut values = [name, &name.to_lowercase()].map(&variable).into_iter().flatten();
        values.find(|value| !value.is_empty())
    };
    let (name, default_port) = match server.scheme_str() {
        Some("http") => ("HTTP_PROXY", 80),
        _ => ("HTTPS_PROXY", 443),
    };
    let host = host(server);
    let port = server.port_u16().unwrap_or(default_port);
    let no_proxy = variable("NO_PROXY").unwrap_or_default().to_lowercase();
    let is_spared =
        is_loopback(server) || no_proxy.split(',').any(|entry| spares(entry.trim(), &host, port));
    let (name, text) = match (proxy_url, variable(name)) {
        (Some(text), _) => ("proxy-url", text),
        (None, Some(text)) if !is_spared => (name, text),
        _ => return Ok(None),
    };
    // The text is not quoted, since it may hold a password.
    let unusable = || Error::new(format!("{name} is not an http, https or socks5 URL"));
    let url = match text.split_once("://").unwrap_or(("http", &text)) {
        (scheme @ ("http" | "https"), rest) => format!("{scheme}://{rest}"),
        ("socks5" | "socks5h", rest) => format!("socks5://{rest}"),
        _ => return Err(unusable()),
    };
    url.parse().map(Some).map_err(|_| unusable())
}

/// The user and the password in a proxy's URL.
pub fn login(proxy: &Uri) -> Option<[String; 2]> {
    let (login, _) = proxy.authority()?.as_str().rsplit_once('@')?;
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    Some([user, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()))
}

pub fn is_loopback(server: &Uri) -> bool {
    host(server) == "localhost" || host(server).parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn host(server: &Uri) -> String {
    server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase()
}

/// An entry of `NO_PROXY` is `*`, a network, or an address or a domain with an optional port.
fn spares(entry: &str, host: &str, port: u16) -> bool {
    let address = host.parse::<IpAddr>().ok();
    if let Ok(network) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| network.contains(&address));
    }
    let has_port = entry.parse::<IpAddr>().is_err();
    let name = entry.strip_suffix(&format!(":{port}")).filter(|_| has_port).unwrap_or(entry);
    if entry == "*" {
        true
    } else if address.is_some() {
        name.trim_matches(['[', ']']).parse().ok() == address
    } else if name.starts_with('.') || name.starts_with("*.") {
        host.ends_with(name.trim_start_matches('*'))
    } else {
        !name.is_empty() && (host == name || host.ends_with(&format!(".{name}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chosen(server: &str, variables: &[(&str, &str)]) -> Option<String> {
        let variable = |name: &str| {
            variables.iter().find(|(key, _)| *key == name).map(|(_, value)| (*value).to_owned())
        };
        choose(&server.parse().unwrap(), None, variable).unwrap().map(|proxy| proxy.to_string())
    }

    #[test]
    fn no_proxy_names_domains_addresses_networks_and_ports() {
        for (server, no_proxy, is_spared) in [
            ("https://api.example.com", "", false),
            ("https://api.example.com", "other.org, EXAMPLE.com", true),
            ("https://api.example.com", "ample.com,,", false),
            ("https://api.example.com", ".example.com", true),
            ("https://api.example.com", "*.example.com", true),
            ("https://example.com", ".example.com,*.example.com", false),
            ("https://api.example.com", "example.com:443", true),
            ("https://api.example.com:6443", "example.com:443", false),
            ("https://10.1.2.3:6443", "10.0.0.0/8", true),
            ("https://10.1.2.3:6443", "10.1.2.3:6443", true),
            ("https://10.1.2.3:6443", "10.1.2.3:443,10.2.0.0/16,.2.3", false),
            ("https://10.1.2.3", "a,*", true),
            ("https://[fd00::1]", "fd00::/8", true),
            ("https://[fd00::1]", "[fd00:0::1]:443", true),
            ("https://[fd00::1]", "fd00::1:443", false),
            ("https://localhost:6443", "", true),
            ("https://[::1]:6443", "", true),
        ] {
            let proxy = chosen(server, &[("HTTPS_PROXY", "proxy:3128"), ("no_proxy", no_proxy)]);
            let expected = (!is_spared).then_some("http://proxy:3128/");
            assert_eq!(proxy.as_deref(), expected, "{server} with {no_proxy}");
        }
    }

    #[test]
    fn the_servers_scheme_picks_the_variable() {
        let both = [("HTTP_PROXY", "a:1"), ("HTTPS_PROXY", ""), ("https_proxy", "socks5h://b:2")];
        assert_eq!(chosen("http://api", &both).unwrap(), "http://a:1/");
        assert_eq!(chosen("https://api", &both).unwrap(), "socks5://b:2/");
        assert_eq!(chosen("https://api", &[("HTTP_PROXY", "a:1"), ("ALL_PROXY", "a:1")]), None);
    }
}
