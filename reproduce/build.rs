//! Rebuilds the binary when a file joins or leaves a folder that it embeds.

fn main() {
    println!("cargo::rerun-if-changed=cells");
    println!("cargo::rerun-if-changed=reference");
}
