//! Proxies that want a password, with kubectl beside `picket`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;

use super::*;

/// Takes a client up to where its tunnel begins, and gives its `user:password`.
type Handshake = fn(&TcpStream) -> io::Result<String>;

fn http(mut client: &TcpStream) -> io::Result<String> {
    let lines = BufReader::new(client).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let login = head.iter().find_map(|line| line.split_once(": Basic ")).unwrap_or_default().1;
    Ok(String::from_utf8(BASE64_STANDARD.decode(login).unwrap()).unwrap())
}

fn socks5(mut client: &TcpStream) -> io::Result<String> {
    let read = move |count: u8| {
        let (mut bytes, mut client) = (vec![0; count.into()], client);
        client.read_exact(&mut bytes).map(|()| bytes)
    };
    let _methods = read(read(2)?[1])?;
    client.write_all(&[5, 2])?;
    let (user, password) = (read(read(2)?[1])?, read(read(1)?[0])?);
    client.write_all(&[1, 0])?;
    let _ipv4_target = read(10)?;
    client.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])?;
    Ok(String::from_utf8([user, password].join(&b':')).unwrap())
}

#[test]
fn a_proxy_gets_the_password_that_kubectl_gives_it() {
    for (scheme, handshake) in [("http", http as Handshake), ("socks5", socks5)] {
        let (client, listener) = (Client::new(), TcpListener::bind("127.0.0.1:0").unwrap());
        let url = format!("{scheme}://ann:s3cret%40home@{}", listener.local_addr().unwrap());
        client.write("config", &kubeconfig("proxied", &format!("proxy-url: '{url}'")));
        let (sender, logins) = mpsc::channel();
        let tunnel = move |socket: TcpStream| {
            sender.send(handshake(&socket)?).unwrap();
            let server = TcpStream::connect(("127.0.0.1", api_port()))?;
            thread::scope(|scope| {
                scope.spawn(|| io::copy(&mut &server, &mut &socket));
                let _ = io::copy(&mut &socket, &mut &server);
                server.shutdown(Shutdown::Both)
            })
        };
        thread::spawn(move || {
            for (socket, tunnel) in listener.incoming().flatten().zip(std::iter::repeat(tunnel)) {
                thread::spawn(move || tunnel(socket));
            }
        });

        assert!(client.kubectl_connects(CONFIG), "{scheme}");
        assert_eq!(logins.try_iter().last().unwrap(), "ann:s3cret@home", "kubectl with {scheme}");
        client.picket(CONFIG).exits(0).says(&["1 created"]);
        assert_eq!(logins.try_iter().last().unwrap(), "ann:s3cret@home", "picket with {scheme}");
    }
}
