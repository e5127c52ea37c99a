//! Taking members into a store from archives and loose files, by name and then by hash.

use std::collections::BTreeMap;
use std::fmt;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::bundle::Bundle;
use crate::catalogue::{DataSet, Member, undotted};
use crate::digest::{Digest, read_bounded};
use crate::error::{Error, Result, at};
use crate::event::Event;
use crate::store::Store;
use crate::unpack::{Packing, each_file};

/// What an import found out about one file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum Finding {
    /// `source` has the size and SHA-256 of a published archive.
    Archive {
        name: String,
        file: String,
        source: PathBuf,
    },
    /// A member has the catalogue's size and SHA-256, and is now in the store.
    Member {
        name: String,
        file: String,
        source: PathBuf,
    },
    /// A file is named like a data set's but is something else, or cannot be read.
    Rejected { source: PathBuf, cause: String },
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Archive { name, file, source } => {
                write!(
                    f,
                    "{name}: {} has the SHA-256 of the published {file}",
                    source.display()
                )
            }
            Self::Member { name, file, source } => {
                write!(
                    f,
                    "{name}: verified {file} by SHA-256, from {}",
                    source.display()
                )
            }
            Self::Rejected { source, cause } => write!(f, "rejected {}: {cause}", source.display()),
        }
    }
}

/// The outcome of [`Store::import`].
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Import {
    /// What was verified and what was rejected, in the order met.
    pub findings: Vec<Finding>,
    /// The data sets of which at least one member was stored.
    pub names: Vec<String>,
}

impl Store {
    /// Copies every member that it can verify from a folder, at any depth, or from one file.
    ///
    /// Members may be loose, gzipped, or in a tar or zip file. In a folder, only archives whose
    /// names start like a published one are opened. The source is left as it is.
    pub fn import(&self, source: impl AsRef<Path>) -> Result<Import> {
        let source = source.as_ref();
        source.metadata().map_err(at(source))?;
        let members = (self.catalogue().sets().iter())
            .flat_map(|set| set.members().map(move |member| (set, member)));
        let mut importer = Importer::new(self, members.collect());
        let mut loose = Bundles::new();
        for entry in WalkDir::new(source).follow_links(true).sort_by_file_name() {
            match entry {
                Ok(entry) if entry.file_type().is_file() => {
                    importer.consider(entry.path(), entry.depth() == 0, &mut loose)?;
                }
                Ok(_) => {}
                Err(cause) => importer.reject(cause.path().unwrap_or(source), &cause),
            }
        }
        importer.offer_bundles(loose, source)?;
        Ok(importer.outcome)
    }
}

/// Bundles being collected, by their index in [`Importer::members`].
type Bundles = BTreeMap<usize, Bundle>;

/// Stores the files that it is shown if they are among `members`.
pub(crate) struct Importer<'a> {
    store: &'a Store,
    members: Vec<(&'a DataSet, &'a Member)>,
    pub outcome: Import,
}

impl<'a> Importer<'a> {
    pub fn new(store: &'a Store, members: Vec<(&'a DataSet, &'a Member)>) -> Self {
        Self {
            store,
            members,
            outcome: Import::default(),
        }
    }

    /// Imports the archive at `path`, which is published as `name`.
    pub fn unpack(&mut self, path: &Path, name: &str) -> Result<()> {
        self.store.report(Event::Unpacking { file: name });
        let mut bundles = Bundles::new();
        self.read(path, name, &mut bundles)?;
        self.offer_bundles(bundles, path)
    }

    /// Imports a file if its name suggests that it holds members, or if the user `named` it.
    fn consider(&mut self, path: &Path, named: bool, loose: &mut Bundles) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let (packing, stem) = Packing::of(&name);
        let holds_members = match packing {
            Packing::Plain | Packing::Gzip => !self.takers(stem).is_empty(),
            _ => named || self.is_named_like_an_archive(stem),
        };
        match packing {
            _ if !holds_members => Ok(()),
            Packing::Plain => self.read(path, &name, loose),
            _ => {
                self.recognise_archive(path);
                self.unpack(path, &name)
            }
        }
    }

    fn is_named_like_an_archive(&self, stem: &str) -> bool {
        let mut archives = self
            .store
            .catalogue()
            .sets()
            .iter()
            .flat_map(|set| &set.archives);
        archives.any(|archive| undotted(stem).starts_with(&undotted(Packing::of(&archive.file).1)))
    }

    /// Notes whether a file is a published archive. If it cannot be read, unpacking will say so.
    fn recognise_archive(&mut self, path: &Path) {
        let bytes = path.metadata().map(|metadata| metadata.len()).ok();
        for set in self.store.catalogue().sets() {
            for archive in set
                .archives
                .iter()
                .filter(|archive| Some(archive.digest().bytes) == bytes)
            {
                if Digest::of_file(path).is_ok_and(|found| found == archive.digest()) {
                    let (name, file) = (set.name.clone(), archive.file.clone());
                    self.outcome.findings.push(Finding::Archive {
                        name,
                        file,
                        source: path.into(),
                    });
                }
            }
        }
    }

    /// The members that a file called `name` may be or go into. MNIST's names are Fashion-MNIST's too.
    fn takers(&self, name: &str) -> Vec<usize> {
        (0..self.members.len())
            .filter(|&index| self.members[index].1.takes(name))
            .collect()
    }

    /// A source that cannot be read is rejected. A store that cannot be written is an error.
    fn read(&mut self, path: &Path, name: &str, bundles: &mut Bundles) -> Result<()> {
        let read = each_file(path, name, &mut |name, contents| {
            self.take(name, contents, path, bundles)
        });
        match read.map_err(io::Error::downcast::<Error>) {
            Ok(()) => {}
            Err(Ok(store_error)) => return Err(store_error),
            Err(Err(cause)) => {
                self.reject(path, format_args!("it cannot be read to its end: {cause}"))
            }
        }
        Ok(())
    }

    fn take(
        &mut self,
        name: &str,
        contents: &mut dyn Read,
        source: &Path,
        bundles: &mut Bundles,
    ) -> io::Result<()> {
        let takers = self.takers(name);
        let Some(limit) = takers
            .iter()
            .map(|&index| self.members[index].1.digest().bytes)
            .max()
        else {
            return Ok(());
        };
        let data = read_bounded(contents, limit)?;
        let (bundled, whole): (Vec<_>, Vec<_>) = takers
            .into_iter()
            .partition(|&index| self.members[index].1.bundle.is_some());
        for index in bundled {
            let bundle = bundles.entry(index).or_default();
            if bundle.bytes() <= limit {
                bundle.add(name, data.clone());
            }
        }
        self.offer(&whole, &data, name, source)
            .map_err(io::Error::other)
    }

    fn offer_bundles(&mut self, bundles: Bundles, source: &Path) -> Result<()> {
        for (index, bundle) in bundles {
            let what = format!(
                "{} files for {}",
                bundle.files(),
                self.members[index].1.file
            );
            self.offer(&[index], &bundle.encode(), &what, source)?;
        }
        Ok(())
    }

    /// Stores `data` as each of the `candidates` whose hash it has, or rejects it.
    fn offer(
        &mut self,
        candidates: &[usize],
        data: &[u8],
        what: &str,
        source: &Path,
    ) -> Result<()> {
        let mut causes = Vec::new();
        let found = std::cell::LazyCell::new(|| Digest::of(data));
        for &index in candidates {
            let (set, member) = self.members[index];
            match found.check(&member.digest()) {
                Ok(()) => self.accept(set, member, data, source)?,
                Err(cause) => causes.push(format!("not {}'s ({cause})", set.name)),
            }
        }
        if !causes.is_empty() && causes.len() == candidates.len() {
            self.reject(source, format_args!("{what}: {}", causes.join(", ")));
        }
        Ok(())
    }

    fn accept(&mut self, set: &DataSet, member: &Member, data: &[u8], source: &Path) -> Result<()> {
        self.store.write(set, member, data)?;
        if !self.outcome.names.contains(&set.name) {
            self.outcome.names.push(set.name.clone());
        }
        let (name, file) = (set.name.clone(), member.file.clone());
        self.outcome.findings.push(Finding::Member {
            name,
            file,
            source: source.into(),
        });
        Ok(())
    }

    fn reject(&mut self, source: &Path, cause: impl fmt::Display) {
        self.outcome.findings.push(Finding::Rejected {
            source: source.into(),
            cause: cause.to_string(),
        });
    }
}
