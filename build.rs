//! Computes `CODE_VERSION`, a hash of the sources that bear on results.

use std::fs;
use std::io::Result;
use std::path::Path;

use sha2::{Digest, Sha256};

fn main() -> Result<()> {
    let mut hash = Sha256::new_with_prefix(env!("CARGO_PKG_VERSION"));
    add(Path::new("src"), &mut hash)?;
    let version: String = hash.finalize()[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    println!("cargo::rustc-env=SUBLEARN_CODE_VERSION={version}");
    println!("cargo::rerun-if-changed=src");
    Ok(())
}

/// Adds the Rust code at or under `path`, without plots, readers, exports, comment lines and indentation.
fn add(path: &Path, hash: &mut Sha256) -> Result<()> {
    if path.is_dir()
        && !["src/plot", "src/read", "src/export"]
            .iter()
            .any(|skipped| path.ends_with(skipped))
    {
        let mut paths = fs::read_dir(path)?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<Vec<_>>>()?;
        paths.sort();
        paths.iter().try_for_each(|path| add(path, hash))?;
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        let source = fs::read_to_string(path)?;
        for line in source
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with("//"))
        {
            hash.update(line);
            hash.update("\n");
        }
    }
    Ok(())
}
