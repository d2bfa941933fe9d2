//! Keeps a section that wasm-bindgen reads, and that the `module` profile would strip.

fn main() {
    if std::env::var("CARGO_CFG_TARGET_ARCH").is_ok_and(|arch| arch == "wasm32") {
        println!("cargo::rustc-link-arg=--keep-section=target_features");
    }
    println!("cargo::rerun-if-changed=build.rs");
}
