//! The live objects of one kind. A handle is only ever looked up, so a stale or wrong one is an error.

use std::cmp::Ordering;
use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use opencl_sys::cl_int;

use crate::marks::Origin;
use crate::state::State;
use crate::{Result, ffi};

/// A handle is used again only after this many later ones have gone.
const QUARANTINE: usize = 4096;

/// What the program has as a handle. It may be anything.
#[repr(transparent)]
pub struct Id<T>(usize, PhantomData<fn() -> T>);

pub trait Object: Sized {
    /// The error for a handle that is not one of these.
    const INVALID: cl_int;

    fn table(state: &mut State) -> &mut Table<Self>;

    /// Holds the objects that it needs.
    fn attach(&self, _: &mut State) {}

    /// Lets them go.
    fn detach(self, _: Id<Self>, _: &mut State) {}
}

pub struct Entry<T> {
    /// Its place in the order of creation, from 1.
    pub number: u64,
    /// The program's.
    pub references: u32,
    /// The library's, which no query shows.
    pub holds: u32,
    /// Present if the set-up made it.
    pub origin: Option<Origin>,
    object: T,
}

pub struct Table<T> {
    /// The last number that was given.
    pub made: u64,
    entries: BTreeMap<Id<T>, Entry<T>>,
    by_number: BTreeMap<u64, Id<T>>,
    spare: VecDeque<Id<T>>,
    /// References of a repeated set-up that were gone by the mark. The program may release them again.
    forgiven: BTreeMap<Id<T>, u32>,
}

impl<T: Object> Table<T> {
    pub fn get(&self, id: Id<T>) -> Result<&Entry<T>> {
        self.entries.get(&id).ok_or(T::INVALID)
    }

    pub fn get_mut(&mut self, id: Id<T>) -> Result<&mut Entry<T>> {
        self.entries.get_mut(&id).ok_or(T::INVALID)
    }

    pub fn numbered(&self, number: u64) -> Option<Id<T>> {
        self.by_number.get(&number).copied()
    }

    /// In the order of their numbers.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Id<T>, &Entry<T>)> {
        self.by_number.values().filter_map(|&id| Some((id, self.entries.get(&id)?)))
    }

    pub fn entries_mut(&mut self) -> impl Iterator<Item = &mut Entry<T>> {
        self.entries.values_mut()
    }

    pub fn insert(&mut self, object: T) -> Id<T> {
        let reused = if self.spare.len() > QUARANTINE { self.spare.pop_front() } else { None };
        let id = reused.unwrap_or_else(|| Id::at(ffi::new_handle()));
        self.made += 1;
        self.entries.insert(id, Entry { number: self.made, references: 1, holds: 0, origin: None, object });
        self.by_number.insert(self.made, id);
        id
    }

    /// Takes the object out if nothing refers to it.
    pub fn remove_unused(&mut self, id: Id<T>) -> Option<T> {
        self.entries.get(&id).filter(|entry| entry.references == 0 && entry.holds == 0)?;
        let entry = self.entries.remove(&id)?;
        self.by_number.remove(&entry.number);
        if !self.forgiven.contains_key(&id) {
            self.spare.push_back(id);
        }
        Some(entry.object)
    }

    pub fn drop_reference(&mut self, id: Id<T>) -> Result {
        let live = self.entries.get_mut(&id).map(|entry| &mut entry.references).filter(|count| **count > 0);
        let count = live.or_else(|| self.forgiven.get_mut(&id)).ok_or(T::INVALID)?;
        *count = count.checked_sub(1).ok_or(T::INVALID)?;
        Ok(())
    }

    pub fn restore_references(&mut self, id: Id<T>, references: u32) {
        let Some(entry) = self.entries.get_mut(&id) else { return };
        if entry.references > references {
            self.forgiven.insert(id, entry.references - references);
        }
        entry.references = references;
    }

    /// Gives these objects these numbers. Any other keeps its own if that is free.
    pub fn renumber(&mut self, numbers: BTreeMap<u64, Id<T>>, made: u64) {
        let mut others = std::mem::replace(&mut self.by_number, numbers);
        let placed = std::collections::BTreeSet::from_iter(self.by_number.values());
        others.retain(|_, id| !placed.contains(id));
        self.made = made;
        for (mut number, id) in others {
            if number > made || self.by_number.contains_key(&number) {
                self.made += 1;
                number = self.made;
            }
            self.by_number.insert(number, id);
        }
        for (&number, id) in &self.by_number {
            self.entries.entry(*id).and_modify(|entry| entry.number = number);
        }
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        let (entries, by_number, spare, forgiven) = Default::default();
        Self { made: 0, entries, by_number, spare, forgiven }
    }
}

impl<T> Deref for Entry<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.object
    }
}

impl<T> DerefMut for Entry<T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.object
    }
}

impl<T> Id<T> {
    pub const NULL: Self = Self::at(0);

    pub const fn at(address: usize) -> Self {
        Self(address, PhantomData)
    }

    pub fn address(self) -> usize {
        self.0
    }
}

// Derived, these would ask the same of `T`.
impl<T> Copy for Id<T> {}

impl<T> Clone for Id<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Eq for Id<T> {}

impl<T> PartialEq for Id<T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T> Ord for Id<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

impl<T> PartialOrd for Id<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}
