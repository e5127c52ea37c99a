//! The `data-fetch` command.

use std::io::{self, ErrorKind, Write};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use data_fetch::{Catalogue, State, Store};
use indicatif::DecimalBytes;

/// Download, import and verify image classification data sets.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// The data folder [default: $SUBLEARN_DATA, or sublearn in your cache folder]
    #[arg(long, global = true, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Download from URL/NAME/FILE and from nowhere else
    #[arg(long, global = true, value_name = "URL")]
    mirror: Option<String>,
    /// Never download
    #[arg(long, global = true)]
    offline: bool,
    /// How long a server may stay silent [default: 30]
    #[arg(long, global = true, value_name = "SECONDS")]
    timeout: Option<NonZeroU32>,
    /// Use the data sets of this TOML file, not the built-in ones
    #[arg(long, global = true, value_name = "FILE")]
    catalogue: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Download whatever is missing or damaged
    Get {
        /// Data sets, as `list` names them
        #[arg(required = true, value_name = "NAME")]
        names: Vec<String>,
    },
    /// Verify and copy in data sets that you already have, packed or unpacked
    Import {
        /// A folder to search, or one archive
        #[arg(value_name = "DIR")]
        source: PathBuf,
    },
    /// Check every stored file against its SHA-256
    Verify,
    /// Show the data sets, and which of them are here
    List,
}

type Outcome = Result<(), Box<dyn std::error::Error>>;

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => return ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => {}
        Err(error) => eprintln!("error: {error}"),
    }
    ExitCode::FAILURE
}

fn run(arguments: Arguments) -> Outcome {
    let store = arguments
        .data
        .map_or_else(Store::locate, |folder| Ok(Store::new(folder)))?;
    let mut store = store.offline(arguments.offline).progress_bar();
    if let Some(url) = arguments.mirror {
        store = store.mirror(url);
    }
    if let Some(seconds) = arguments.timeout {
        store = store.timeout(Duration::from_secs(seconds.get().into()));
    }
    if let Some(path) = arguments.catalogue {
        store = store.with_catalogue(Catalogue::open(&path)?);
    }
    let out = &mut io::stdout();
    match arguments.command {
        Command::Get { names } => get(&store, &names, out),
        Command::Import { source } => import(&store, &source, out),
        Command::Verify => verify(
            &store,
            store.catalogue().sets().iter().map(|set| &set.name),
            out,
        ),
        Command::List => list(&store, out),
    }
}

/// Checks every name before the first download, and goes on after a data set fails.
fn get(store: &Store, names: &[String], out: &mut impl Write) -> Outcome {
    let sets: Vec<_> = names
        .iter()
        .map(|name| store.catalogue().get(name))
        .collect::<Result<_, _>>()?;
    let mut errors = Vec::new();
    for set in sets {
        match store.get(&set.name) {
            Ok(()) => writeln!(
                out,
                "{}: verified in {}",
                set.name,
                store.folder().join(&set.name).display()
            )?,
            Err(error) => errors.push(error.to_string()),
        }
    }
    if errors.is_empty() {
        Ok(())
    } else {
        Err(errors.join("\nerror: ").into())
    }
}

fn import(store: &Store, source: &Path, out: &mut impl Write) -> Outcome {
    let import = store.import(source)?;
    import
        .findings
        .iter()
        .try_for_each(|finding| writeln!(out, "{finding}"))?;
    if import.names.is_empty() {
        let advice = "files must keep their published names, and CIFAR must be the binary version";
        return Err(format!("found nothing to import in {}; {advice}", source.display()).into());
    }
    verify(store, import.names.iter(), out)
}

fn verify<'a>(
    store: &Store,
    names: impl Iterator<Item = &'a String>,
    out: &mut impl Write,
) -> Outcome {
    let mut damaged = Vec::new();
    for name in names {
        let state = store.verify(name)?;
        writeln!(out, "{name}: {state}")?;
        if let State::Damaged(_) = state {
            damaged.push(name.as_str());
        }
    }
    if damaged.is_empty() {
        return Ok(());
    }
    let names = damaged.join(" ");
    Err(
        format!("files are damaged or missing; import them, or run `data-fetch get {names}`")
            .into(),
    )
}

fn list(store: &Store, out: &mut impl Write) -> Outcome {
    writeln!(out, "data folder: {}", store.folder().display())?;
    let mut row = |[name, here, train, test, shape, classes, size, terms]: [&str; 8]| {
        writeln!(
            out,
            "{name:14} {here:4} {train:>6} {test:>6}  {shape:8} {classes:>7} {size:>10}  {terms}"
        )
    };
    row([
        "name", "here", "train", "test", "shape", "classes", "download", "terms",
    ])?;
    for set in store.catalogue().sets() {
        row([
            &set.name,
            if store.contains(&set.name)? {
                "yes"
            } else {
                "no"
            },
            &set.train.to_string(),
            &set.test.to_string(),
            &set.shape.map(|side| side.to_string()).join("x"),
            &set.classes.len().to_string(),
            &DecimalBytes(set.download_bytes()).to_string(),
            &set.terms,
        ])?;
    }
    Ok(())
}
