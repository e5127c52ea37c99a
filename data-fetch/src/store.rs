//! The data folder: `NAME/MEMBER` for each data set, and nothing there that was not verified.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fmt};

use etcetera::BaseStrategy;

use crate::catalogue::{Catalogue, DataSet, Member, Part};
use crate::decode::{Samples, decode};
use crate::digest::Digest;
use crate::error::{Error, Result, at};
use crate::event::Event;

/// What a store holds of one file or one data set.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum State {
    /// All of it, with the right hashes.
    Intact,
    /// None of it.
    Missing,
    /// Only some of it, or something else. The text says what is wrong.
    Damaged(String),
}

impl fmt::Display for State {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Intact => f.write_str("verified"),
            Self::Missing => f.write_str("missing"),
            Self::Damaged(cause) => write!(f, "damaged ({cause})"),
        }
    }
}

/// A data folder, and how to fill it. Any number of processes may share one.
#[derive(Clone)]
pub struct Store {
    folder: PathBuf,
    catalogue: Arc<Catalogue>,
    pub(crate) offline: bool,
    pub(crate) mirror: Option<String>,
    pub(crate) timeout: Duration,
    listener: Arc<dyn Fn(Event) + Send + Sync>,
}

impl Store {
    /// The store in `folder`, which is created when something is first written.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self {
            folder: folder.into(),
            catalogue: Arc::default(),
            offline: false,
            mirror: None,
            timeout: Duration::from_secs(30),
            listener: Arc::new(|_| ()),
        }
    }

    /// The store in `SUBLEARN_DATA`, or else `sublearn` in the user's cache folder.
    pub fn locate() -> Result<Self> {
        if let Some(folder) = env::var_os("SUBLEARN_DATA").filter(|folder| !folder.is_empty()) {
            return Ok(Self::new(folder));
        }
        let folders = etcetera::choose_base_strategy().map_err(|_| Error::NoFolder)?;
        Ok(Self::new(folders.cache_dir().join("sublearn")))
    }

    /// Forbids or allows downloads.
    pub fn offline(self, offline: bool) -> Self {
        Self { offline, ..self }
    }

    /// Downloads from `url/NAME/FILE` and from nowhere else.
    pub fn mirror(self, url: impl Into<String>) -> Self {
        Self {
            mirror: Some(url.into()),
            ..self
        }
    }

    /// How long a server may stay silent. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Calls `listener` with each [`Event`]. By default a store is silent.
    pub fn progress(self, listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self {
            listener: Arc::new(listener),
            ..self
        }
    }

    /// Replaces the built-in catalogue.
    pub fn with_catalogue(self, catalogue: Catalogue) -> Self {
        Self {
            catalogue: Arc::new(catalogue),
            ..self
        }
    }

    /// The data folder.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The data sets that this store knows.
    pub fn catalogue(&self) -> &Catalogue {
        &self.catalogue
    }

    /// The [`DataSet::content_hash`] of a data set, which need not be present.
    pub fn content_hash(&self, name: &str) -> Result<String> {
        Ok(self.catalogue.get(name)?.content_hash())
    }

    /// Whether all of a data set's files exist. Unlike [`Self::verify`] it does not read them.
    pub fn contains(&self, name: &str) -> Result<bool> {
        let set = self.catalogue.get(name)?;
        Ok(set
            .members()
            .all(|member| self.path(set, &member.file).is_file()))
    }

    /// Hashes a data set's files. It changes nothing.
    pub fn verify(&self, name: &str) -> Result<State> {
        let set = self.catalogue.get(name)?;
        let faults = self.faults(set, set.members())?;
        let missing = faults
            .iter()
            .filter(|(_, state)| *state == State::Missing)
            .count();
        Ok(if faults.is_empty() {
            State::Intact
        } else if missing == set.members().count() {
            State::Missing
        } else {
            State::Damaged(describe(&faults).join("; "))
        })
    }

    /// Makes a data set present and intact, downloading only what is missing or damaged.
    pub fn get(&self, name: &str) -> Result<()> {
        let set = self.catalogue.get(name)?;
        self.obtain(set, set.members())
    }

    /// Verifies and decodes one part of a data set, downloading it first if need be.
    /// Once it is present, the other part's files are not opened.
    pub fn load(&self, name: &str, part: Part) -> Result<Samples> {
        let set = self.catalogue.get(name)?;
        self.obtain(set, set.members_of(part))?;
        let paths = set
            .members_of(part)
            .map(|member| self.path(set, &member.file));
        let files: Vec<_> = paths
            .map(|path| fs::read(&path).map_err(at(&path)))
            .collect::<Result<_>>()?;
        decode(set, part, &files).map_err(|cause| Error::Contents {
            name: name.into(),
            cause,
        })
    }

    fn obtain<'a>(&self, set: &DataSet, members: impl Iterator<Item = &'a Member>) -> Result<()> {
        let faults = self.faults(set, members)?;
        if faults.is_empty() {
            return Ok(());
        }
        #[cfg(feature = "download")]
        if !self.offline {
            return self.download(set, faults.iter().map(|&(member, _)| member));
        }
        let mut causes = describe(&faults);
        causes.push("downloading is turned off".into());
        Err(self.unavailable(set, causes))
    }

    /// Those of `members` that are not intact.
    pub(crate) fn faults<'a>(
        &self,
        set: &DataSet,
        members: impl Iterator<Item = &'a Member>,
    ) -> Result<Vec<(&'a Member, State)>> {
        let mut faults = Vec::new();
        for member in members {
            let path = self.path(set, &member.file);
            match Digest::of_file(&path).map(|found| found.check(&member.digest())) {
                Ok(Ok(())) => {}
                Ok(Err(cause)) => faults.push((member, State::Damaged(cause))),
                Err(cause) if cause.kind() == ErrorKind::NotFound => {
                    faults.push((member, State::Missing))
                }
                Err(cause) => return Err(at(&path)(cause)),
            }
        }
        Ok(faults)
    }

    pub(crate) fn unavailable(&self, set: &DataSet, causes: Vec<String>) -> Error {
        Error::Unavailable {
            name: set.name.clone(),
            causes,
            archives: set
                .archives
                .iter()
                .map(|archive| archive.file.clone())
                .collect(),
            source_url: set.mirrors[0].trim_end_matches('/').into(),
            folder: self.folder.clone(),
        }
    }

    pub(crate) fn path(&self, set: &DataSet, file: &str) -> PathBuf {
        self.folder.join(&set.name).join(file)
    }

    pub(crate) fn create_folder(&self, set: &DataSet) -> Result<PathBuf> {
        let folder = self.folder.join(&set.name);
        fs::create_dir_all(&folder).map_err(at(&folder))?;
        Ok(folder)
    }

    /// Writes a verified member. It appears under its name whole or not at all.
    pub(crate) fn write(&self, set: &DataSet, member: &Member, data: &[u8]) -> Result<()> {
        let (folder, path) = (self.create_folder(set)?, self.path(set, &member.file));
        let write = || {
            // tempfile's own files are private, and a data folder is often shared.
            let mut file =
                tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
            file.write_all(data)?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(at(&path))
    }

    pub(crate) fn report(&self, event: Event) {
        (self.listener)(event);
    }
}

fn describe(faults: &[(&Member, State)]) -> Vec<String> {
    let line = |(member, state): &(&Member, State)| match state {
        State::Damaged(cause) => format!("{}: {cause}", member.file),
        state => format!("{}: {state}", member.file),
    };
    faults.iter().map(line).collect()
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Store")
            .field("folder", &self.folder)
            .field("offline", &self.offline)
            .field("mirror", &self.mirror)
            .field("timeout", &self.timeout)
            .finish_non_exhaustive()
    }
}
