//! A workspace build gives each crate the features that any other asks for, so tests of the
//! programs cannot see that one is missing from a program which is built alone.

use std::process::Command;

#[test]
fn each_program_has_the_proxy_features_when_it_is_built_alone() {
    for package in ["picket-cli", "picket-ca-sync"] {
        let output = Command::new(env!("CARGO"))
            .args(["tree", "--frozen", "--edges=normal", "--prefix=none", "--format={p} {f}"])
            .args(["--package", package])
            .output()
            .unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let tree = String::from_utf8(output.stdout).unwrap();
        let client = tree.lines().find(|line| line.starts_with("kube-client ")).unwrap();
        let features: Vec<&str> = client.split([' ', ',']).collect();
        for feature in ["http-proxy", "socks5", "rustls-tls"] {
            assert!(features.contains(&feature), "{package} lacks {feature}: {client}");
        }
    }
}
