//! Getting archives: one process at a time, mirror after mirror, resuming and retrying.

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Duration;

use reqwest::Url;
use reqwest::blocking::Client;

use crate::catalogue::{Archive, DataSet, Member};
use crate::digest::Digest;
use crate::error::{Error, Result, at};
use crate::event::Event;
use crate::http::{self, Failure};
use crate::import::Importer;
use crate::store::Store;

/// The pauses before the retries of one address. An attempt that gets further starts them afresh.
const PAUSES: [Duration; 2] = [Duration::from_millis(250), Duration::from_secs(1)];

impl Store {
    /// Downloads and unpacks the archives that hold `members`.
    pub(crate) fn download<'a>(
        &self,
        set: &DataSet,
        members: impl Iterator<Item = &'a Member>,
    ) -> Result<()> {
        let mirrors = self.mirrors(set)?;
        let _lock = self.lock(set)?;
        // Whoever held the lock may have done the work.
        let faults = self.faults(set, members)?;
        let is_faulty =
            |member: &Member| faults.iter().any(|(faulty, _)| faulty.file == member.file);
        for archive in set
            .archives
            .iter()
            .filter(|archive| archive.members.iter().any(is_faulty))
        {
            let partial = self.path(set, &format!("{}.part", archive.file));
            self.download_archive(set, archive, &mirrors, &partial)?;
            self.unpack_download(set, archive, &partial)?;
            fs::remove_file(&partial).map_err(at(&partial))?;
        }
        Ok(())
    }

    fn mirrors(&self, set: &DataSet) -> Result<Vec<String>> {
        let Some(url) = &self.mirror else {
            return Ok(set.mirrors.clone());
        };
        if !Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(Error::Mirror { url: url.clone() });
        }
        Ok(vec![format!("{}/{}", url.trim_end_matches('/'), set.name)])
    }

    /// The system releases the lock when the file is closed, even if the process is killed.
    fn lock(&self, set: &DataSet) -> Result<File> {
        let path = self.create_folder(set)?.join(".lock");
        let file = open_to_write(&path)?;
        match file.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => {
                self.report(Event::Waiting { name: &set.name });
                file.lock().map_err(at(&path))?;
            }
            Err(TryLockError::Error(cause)) => return Err(at(&path)(cause)),
        }
        Ok(file)
    }

    /// Makes `partial` a verified copy of the archive.
    fn download_archive(
        &self,
        set: &DataSet,
        archive: &Archive,
        mirrors: &[String],
        partial: &Path,
    ) -> Result<()> {
        let client = http::client(self.timeout)
            .map_err(|cause| self.unavailable(set, vec![format!("setting up HTTP: {cause}")]))?;
        let file = open_to_write(partial)?;
        let transfer = Transfer {
            store: self,
            client,
            file,
            path: partial,
            expected: archive.digest(),
        };
        let mut causes = Vec::new();
        for mirror in mirrors {
            let url = format!("{}/{}", mirror.trim_end_matches('/'), archive.file);
            if transfer
                .try_address(&url, &mut causes)
                .map_err(at(partial))?
            {
                return Ok(());
            }
        }
        causes.dedup();
        Err(self.unavailable(set, causes))
    }

    fn unpack_download(&self, set: &DataSet, archive: &Archive, path: &Path) -> Result<()> {
        let members = archive.members.iter();
        let mut importer =
            Importer::new(self, members.clone().map(|member| (set, member)).collect());
        importer.unpack(path, &archive.file)?;
        let Some((member, _)) = self.faults(set, members)?.pop() else {
            return Ok(());
        };
        let mut cause = format!(
            "{} has the right SHA-256 but does not hold {}",
            path.display(),
            member.file
        );
        cause.extend(
            importer
                .outcome
                .findings
                .iter()
                .map(|finding| format!("\n  {finding}")),
        );
        Err(Error::Contents {
            name: set.name.clone(),
            cause,
        })
    }
}

fn open_to_write(path: &Path) -> Result<File> {
    File::options()
        .create(true)
        .write(true)
        .truncate(false)
        .open(path)
        .map_err(at(path))
}

/// The download of one archive into a partial file, which outlives failures and processes.
struct Transfer<'a> {
    store: &'a Store,
    client: Client,
    file: File,
    path: &'a Path,
    expected: Digest,
}

impl Transfer<'_> {
    /// Whether `url` gave the file. Each failure is added to `causes`.
    fn try_address(&self, url: &str, causes: &mut Vec<String>) -> std::io::Result<bool> {
        let mut pauses = PAUSES.iter();
        let mut furthest = self.file.metadata()?.len();
        loop {
            let (cause, may_pass) = match self.attempt(url) {
                Ok(()) => return Ok(true),
                Err(Failure::Disk(cause)) => return Err(cause),
                Err(Failure::Passing(cause)) => (cause, true),
                Err(Failure::Lasting(cause)) => (cause, false),
            };
            self.store.report(Event::Failed { url, cause: &cause });
            causes.push(format!("{url}: {cause}"));
            let reached = self.file.metadata()?.len();
            if reached > furthest {
                (furthest, pauses) = (reached, PAUSES.iter());
            }
            match pauses.next() {
                Some(&pause) if may_pass => std::thread::sleep(pause),
                _ => return Ok(false),
            }
        }
    }

    fn attempt(&self, url: &str) -> std::result::Result<(), Failure> {
        let (kept, total) = (self.file.metadata()?.len(), self.expected.bytes);
        if kept < total {
            let progress = |done| self.store.report(Event::Downloading { url, done, total });
            http::complete(&self.client, url, &self.file, total, progress)?;
        }
        let Err(cause) = Digest::of_file(self.path)?.check(&self.expected) else {
            return Ok(());
        };
        self.file.set_len(0)?;
        if kept > 0 {
            // The fault may lie in the bytes kept from before, and not with this address.
            return self.attempt(url);
        }
        Err(Failure::Lasting(format!(
            "all {total} bytes arrived, with the {cause}"
        )))
    }
}
