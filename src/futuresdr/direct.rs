//! Runs element-wise blocks on the native engine from one stock buffer to another, as a stock block
//! would. Copies and threads would cost more than they do.

use clradio_blocks::{Event, Exchange, Input, Output};
use futuresdr::runtime::dev::{ItemTag, WorkIo};

use super::ports::{Inlet, Outlet};
use super::tags;
use crate::Result;

pub(super) struct Direct {
    exchange: Exchange,
    /// The bytes of an input sample, and of an output sample.
    sizes: [usize; 2],
    done: u64,
}

impl Direct {
    pub fn new(mut exchange: Exchange) -> Self {
        exchange.keep_tags();
        Self { sizes: exchange.items().map(|ports| ports[0].bytes()), exchange, done: 0 }
    }

    pub fn work(
        &mut self,
        inlet: &mut dyn Inlet,
        outlet: &mut dyn Outlet,
        io: &mut WorkIo,
    ) -> Result<()> {
        let (Self { exchange, sizes, done }, ended) = (self, inlet.reader().finished());
        let (x, given) = inlet.unread();
        let count = outlet.fill(&mut |y| {
            let count = (x.len() / sizes[0]).min(y.len() / sizes[1]);
            if count == 0 {
                return Ok((0, Vec::new()));
            }
            for ItemTag { index, tag } in given.iter().filter(|tag| tag.index < count) {
                exchange.tag(Event {
                    port: 0,
                    offset: *done + *index as u64,
                    tag: tags::carried(tag.clone()),
                });
            }
            let (x, y) = (&x[..count * sizes[0]], &mut y[..count * sizes[1]]);
            exchange.plan(&[x.len()], 0);
            exchange.run(
                vec![Input::Host(x, None)],
                0,
                vec![Output::Host(y, None)],
                &mut || true,
            )?;
            let place = |(offset, tag): (u64, _)| {
                Some(ItemTag {
                    index: offset.saturating_sub(*done) as usize,
                    tag: tags::own_form(&tag)?,
                })
            };
            Ok((count, exchange.take_tags(0, u64::MAX).into_iter().filter_map(place).collect()))
        })?;
        io.finished |= ended && count == x.len() / sizes[0];
        inlet.consume(count);
        *done += count as u64;
        Ok(())
    }
}
