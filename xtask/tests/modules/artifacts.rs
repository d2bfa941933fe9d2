//! The files in `dist`, as Kubewarden reads them.

use picket::Module;
use wasmparser::{Parser, Payload};
use xtask::metadata::{Metadata, dist_path};

fn wasm(module: Module) -> Vec<u8> {
    std::fs::read(dist_path(module)).unwrap()
}

#[test]
fn modules_import_only_from_wapc() {
    for &module in Module::ALL {
        let mut sources = Vec::new();
        for payload in Parser::new(0).parse_all(&wasm(module)) {
            if let Payload::ImportSection(imports) = payload.unwrap() {
                sources
                    .extend(imports.into_imports().map(|import| import.unwrap().module.to_owned()));
            }
        }
        sources.dedup();
        assert_eq!(sources, ["wapc"], "{module}");
    }
}

#[test]
fn modules_keep_to_their_size_budgets() {
    for &module in Module::ALL {
        let budget = match module {
            Module::PodSecurity | Module::PodDefaults => 450_000,
            _ => 250_000,
        };
        assert!(wasm(module).len() <= budget, "{module} has {} bytes", wasm(module).len());
    }
}

#[test]
fn modules_carry_their_own_metadata() {
    for &module in Module::ALL {
        let mut embedded = Metadata::from_wasm(&wasm(module)).unwrap();
        assert_eq!(embedded.protocol_version.take().unwrap(), "v1");
        let usage = embedded.annotations.remove("io.kubewarden.policy.usage").unwrap();
        assert!(usage.starts_with(&format!("# {module}\n")));
        assert_eq!(embedded, Metadata::of(module).unwrap());
        assert_eq!(embedded.annotations["io.kubewarden.policy.title"], module.name());
        assert_eq!(embedded.annotations["io.kubewarden.policy.version"], env!("CARGO_PKG_VERSION"));
        assert_eq!(embedded.mutating, module.is_mutating());
    }
}

#[test]
fn annotating_again_replaces_the_section() {
    let other = Metadata::of(Module::CaHint).unwrap();
    let annotated = other.clone().annotate(&wasm(Module::DeleteGuard)).unwrap();
    assert_eq!(Metadata::from_wasm(&annotated).unwrap().rules, other.rules);
}

#[test]
fn the_audit_scanner_can_use_the_rules() {
    for &module in Module::ALL {
        let metadata = Metadata::of(module).unwrap();
        let scanned: Vec<_> = metadata
            .rules
            .iter()
            .filter(|rule| rule.operations.contains(&"CREATE".into()))
            .collect();
        assert!(!metadata.background_audit || !scanned.is_empty(), "{module}");
        for rule in scanned.into_iter().filter(|_| metadata.background_audit) {
            let mut names = rule.api_groups.iter().chain(&rule.api_versions).chain(&rule.resources);
            assert!(!names.any(|name| name.contains(['*', '/'])), "{module}: {rule:?}");
        }
    }
}
