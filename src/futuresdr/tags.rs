//! FutureSDR's tags, and the core's.

use std::sync::Arc;

use clradio_blocks::HostTag;
use futuresdr::runtime::dev::Tag;

struct Carried(Tag);

impl HostTag for Carried {}

pub(super) fn carried(tag: Tag) -> clradio_blocks::Tag {
    clradio_blocks::Tag::Host(Arc::new(Carried(tag)))
}

/// A tag that a block made, such as a squelch's, is its key.
pub(super) fn own_form(tag: &clradio_blocks::Tag) -> Option<Tag> {
    match tag {
        clradio_blocks::Tag::Own { key, .. } => Some(Tag::String((*key).into())),
        clradio_blocks::Tag::Burst(burst) => Some(Tag::NamedAny("burst".into(), Box::new(*burst))),
        carried => carried.host().map(|Carried(tag)| tag.clone()),
    }
}
