//! Tags, which travel with the samples.

use std::any::Any;
use std::sync::Arc;

use super::Burst;
use crate::Datum;

/// A tag in the form of the host framework, such as GNU Radio, which blocks pass on untouched.
pub trait HostTag: Any + Send + Sync {
    /// Whether the tag has this key.
    fn has_key(&self, _key: &str) -> bool {
        false
    }

    /// The tag's value, as far as a [`Datum`] can hold it.
    fn value(&self) -> Datum {
        Datum::Nothing
    }
}

/// Metadata attached to one item of a stream.
#[derive(Clone)]
pub enum Tag {
    /// A tag from the host framework.
    Host(Arc<dyn HostTag>),
    /// A tag that a clradio block made.
    Own {
        /// The tag's key.
        key: &'static str,
        /// The tag's value, often [`Datum::Nothing`].
        value: Datum,
        /// The name of the block that made the tag, if the tag records it.
        source: Option<Arc<str>>,
    },
    /// The length of a packet, which a block has changed.
    Length {
        /// The key that the stream's packets use.
        key: Arc<str>,
        /// The items in the packet.
        items: u64,
    },
    /// A burst detector's tag.
    Burst(Burst),
}

impl Tag {
    /// Whether the tag has this key.
    pub fn has_key(&self, wanted: &str) -> bool {
        match self {
            Self::Host(tag) => tag.has_key(wanted),
            _ => self.own_key() == Some(wanted),
        }
    }

    /// The tag's value. A burst's is a dictionary.
    pub fn value(&self) -> Datum {
        match self {
            Self::Host(tag) => tag.value(),
            Self::Own { value, .. } => value.clone(),
            Self::Length { items, .. } => Datum::Integer((*items).into()),
            Self::Burst(burst) => burst.datum(),
        }
    }

    /// The key of a tag that a block made.
    pub fn own_key(&self) -> Option<&str> {
        match self {
            Self::Host(_) => None,
            Self::Own { key, .. } => Some(key),
            Self::Length { key, .. } => Some(key),
            Self::Burst(_) => Some(Burst::KEY),
        }
    }

    /// The key, value and source of a tag that a block made. A missing source is `false`.
    pub fn own_parts(&self) -> Option<[Datum; 3]> {
        let source = if let Self::Own { source, .. } = self { source.as_deref() } else { None };
        Some([self.own_key()?.into(), self.value(), source.map_or(false.into(), Datum::from)])
    }

    /// The host framework's tag, if it is a `T`.
    pub fn host<T: HostTag>(&self) -> Option<&T> {
        let Self::Host(tag) = self else { return None };
        (tag.as_ref() as &dyn Any).downcast_ref()
    }
}

/// A tag with its port and position.
#[derive(Clone)]
pub struct Event {
    /// The index of the input or output.
    pub port: usize,
    /// The position of the tagged item in its stream.
    pub offset: u64,
    /// The tag itself.
    pub tag: Tag,
}

/// How a block passes tags on.
#[derive(Default)]
pub struct Tagging {
    /// Whether a tag goes to the nearest output item, as in GNU Radio. Otherwise it goes to the
    /// first output item that its input item can affect.
    pub nearest: bool,
    /// For each input, the items by which its tags are delayed. A missing entry is 0.
    pub delays: Vec<u64>,
    /// Takes an input port and an output port, and tells whether tags pass. By default all do.
    pub routes: Option<Box<dyn Fn(usize, usize) -> bool + Send>>,
}
