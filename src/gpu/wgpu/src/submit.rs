//! Submitting work and noticing that it has finished: the path that every token takes.

use crate::device::Device;
use crate::interface::{Dispatch, FailureOut, ResultCopy, Work, from_c_array};
use crate::{buffers, faults};
use std::sync::atomic::Ordering;
use wgpu::{BufferUsages as Usage, CommandEncoder, ComputePassTimestampWrites};

fn encode_pass(encoder: &mut CommandEncoder, dispatches: &[Dispatch], timestamps: Option<ComputePassTimestampWrites>) {
    let mut pass =
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes: timestamps });
    for dispatch in dispatches {
        pass.set_pipeline(dispatch.pipeline); // wgpu drops a repeat
        pass.set_bind_group(0, dispatch.bindings, &[]);
        pass.dispatch_workgroups(dispatch.groups[0], dispatch.groups[1], 1);
    }
}

/// WebGPU takes timestamps only at the ends of a pass, so each dispatch gets its own. Returns where they end up.
fn encode_timed<'a>(
    device: &'a Device,
    encoder: &mut CommandEncoder,
    dispatches: &[Dispatch],
    capacity: u32,
) -> &'a wgpu::Buffer {
    let (query_set, resolved) = device.timestamps.get_or_init(|| {
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count: capacity };
        let bytes = u64::from(capacity * wgpu::QUERY_SIZE);
        let resolved = buffers::allocate(device, bytes, Usage::QUERY_RESOLVE | Usage::COPY_SRC);
        (device.handle.create_query_set(&descriptor), resolved)
    });
    for (i, dispatch) in (0..).zip(dispatches.chunks(1)) {
        let timestamps = ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(2 * i),
            end_of_pass_write_index: Some(2 * i + 1),
        };
        encode_pass(encoder, dispatch, Some(timestamps));
    }
    encoder.resolve_query_set(query_set, 0..2 * dispatches.len() as u32, resolved, 0);
    resolved
}

fn results<'a>(work: &'a Work) -> impl Iterator<Item = (&'a ResultCopy<'a>, &'a wgpu::Buffer)> {
    work.results.iter().take(work.result_count as usize).filter_map(|copy| Some((copy, &copy.readback?.handle)))
}

fn encode(device: &Device, work: &Work, dispatches: &[Dispatch]) -> wgpu::CommandBuffer {
    let mut encoder = device.handle.create_command_encoder(&Default::default());
    let mut timestamps = None;
    if work.timestamp_capacity > 0 {
        timestamps = Some(encode_timed(device, &mut encoder, dispatches, work.timestamp_capacity));
    } else if !dispatches.is_empty() {
        encode_pass(&mut encoder, dispatches, None);
    }
    for (copy, readback) in results(work) {
        let from = copy.from.map(|buffer| &buffer.handle).or(timestamps).expect("a result has a source");
        encoder.copy_buffer_to_buffer(from, copy.offset, readback, 0, copy.bytes);
    }
    encoder.finish()
}

fn watch(device: &Device, work: &Work) {
    for (copy, readback) in results(work) {
        let progress = device.progress.clone();
        readback.map_async(wgpu::MapMode::Read, ..copy.bytes, move |mapped| {
            if mapped.is_err() {
                drop(progress.loss.set("its results could not be read".into()));
            }
        });
    }
    let progress = device.progress.clone();
    device.queue.on_submitted_work_done(move || {
        progress.finished.fetch_add(1, Ordering::Relaxed);
    });
}

pub unsafe extern "C" fn submit(device: &Device, work: &Work, failure: FailureOut) -> bool {
    let dispatches = unsafe { from_c_array(work.dispatches, work.dispatch_count) };
    let submitted = device.attempt(failure, || {
        let commands = encode(device, work, dispatches);
        let index = if faults::none_so_far() { device.queue.submit([commands]) } else { None };
        index.map(|_| watch(device, work)).ok_or_else(|| "the work was not submitted".into())
    });
    submitted.is_some()
}

pub extern "C" fn poll(device: &Device, finished: &mut u64, failure: FailureOut) -> bool {
    let polled = device.attempt(failure, || device.handle.poll(wgpu::PollType::Poll).map_err(|e| e.to_string()));
    *finished = device.progress.finished.load(Ordering::Relaxed);
    polled.is_some()
}
