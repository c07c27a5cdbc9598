//! Finds the address spaces that are new to a session: in its folder, and lodged in others' pools.

use std::path::Path;
use std::rc::Rc;
use std::{fs, io};

use hashbrown::HashSet;

use super::Collector;
use super::history::{Event, key_of};
use super::image::Image;
use super::store::Store;
use crate::text;

/// The most files that one round takes, since each is a mapping.
const BATCH: usize = 2048;

impl Collector {
    /// Takes the new channels. Unless it must `look`, it trusts their count. Returns whether more
    /// are waiting.
    pub(super) fn adopt(&mut self, look: bool) -> bool {
        self.take_refusals();
        let announced = Some(self.session().channels());
        if std::mem::replace(&mut self.channels_seen, announced) == announced && !look {
            return false;
        }
        let paths = self.folder.channels().unwrap_or_else(|error| {
            self.unreadable(&self.folder.path.clone(), &error);
            Vec::new()
        });
        // A file that a collector has removed needs no remembering.
        self.files_seen.retain(|seen| paths.binary_search(seen).is_ok());
        let mut new = Vec::new();
        let paths =
            Vec::from_iter(paths.into_iter().filter(|path| !self.files_seen.contains(path)));
        for path in paths.iter().take(BATCH) {
            self.files_seen.insert(path.clone());
            match self.open(path) {
                Ok(image) => new.extend(image),
                Err(error) => self.unreadable(path, &error),
            }
        }
        self.take_lodgers(&mut new);
        self.has_met_any |= !new.is_empty();
        for mut image in new {
            for other in &mut self.images {
                other.yield_to(image.identity);
                image.yield_to(other.identity);
            }
            self.newest_birth = self
                .newest_birth
                .max(image.identity.forked_from.is_none().then_some(image.identity.born));
            self.images.push(image);
        }
        self.images.sort_by_key(|image| image.identity.born);
        let has_more = paths.len() > BATCH;
        self.channels_seen.take_if(|_| has_more);
        has_more
    }

    fn open(&mut self, path: &Path) -> io::Result<Option<Image>> {
        let store = Rc::new(Store::open(path, &self.folder)?);
        let image = Image::adopt(store.clone(), None, &self.folder, &mut self.common);
        let image = image.ok_or_else(|| io::Error::other("their header is damaged"))?;
        if store.channel().reader().is_some() && !self.folder.is_temporary() {
            self.common.history.add(
                key_of(image.identity),
                image.identity.born,
                Event::ReadByAnother,
            );
            self.husks.push(store);
            return Ok(None);
        }
        self.folder.collector.inspect(|&collector| store.channel().set_reader(collector));
        Ok(Some(image))
    }

    /// Looks in every pool that has a user, or a child on its way.
    fn take_lodgers(&mut self, new: &mut Vec<Image>) {
        // A replay leaves them in their stack, and so looks only once.
        let leaves = self.folder.collector.is_none();
        let old = self
            .images
            .iter()
            .map(|image| &image.store)
            .chain(self.common.forks.values().map(|fork| &fork.store));
        let stores = new.iter().map(|image| &image.store).chain(old.filter(|_| !leaves));
        let mut seen = HashSet::new();
        for store in Vec::from_iter(stores.filter(|store| seen.insert(Rc::as_ptr(store))).cloned())
        {
            let mut places = HashSet::new();
            for place in
                store.channel().new_lodgers(leaves).take_while(|place| places.insert(place.0))
            {
                match Image::adopt(store.clone(), Some(place), &self.folder, &mut self.common) {
                    Some(image) => new.push(image),
                    None => self.unreadable(
                        &store.path,
                        &io::Error::other("a process wrote over a child's header"),
                    ),
                }
            }
        }
    }

    fn take_refusals(&mut self) {
        let history = &mut self.common.history;
        let more = self.folder.session.take_refusals(|refusal| {
            history.add(
                (refusal.pid_namespace, refusal.pid),
                refusal.at,
                Event::Refused(refusal.errno),
            );
        });
        if more > 0 {
            history
                .reasons
                .add_other("more processes could not make their rings than can be listed".into());
        }
    }

    fn unreadable(&mut self, path: &Path, error: &io::Error) {
        // A collector has taken it since the folder was listed.
        if self.folder.collector.is_some() || !matches!(fs::exists(path), Ok(false)) {
            let reason = format!(
                "the rings in {} could not be read: {}",
                path.display(),
                text::cause(error)
            );
            self.common.history.reasons.add_other(reason);
        }
    }
}
