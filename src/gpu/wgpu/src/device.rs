//! Opening and closing a device.

use crate::interface::{Budget, FailureOut, Features};
use crate::{compute_queue, faults, hardware, now};
use std::sync::atomic::AtomicU64;
use std::sync::{Arc, OnceLock};

/// What wgpu's callbacks write. They may outlive the device.
#[derive(Default)]
pub struct Progress {
    pub finished: AtomicU64,
    pub loss: OnceLock<String>,
}

pub struct Device {
    /// The queries, and the buffer that they resolve into.
    pub timestamps: OnceLock<(wgpu::QuerySet, wgpu::Buffer)>,
    pub queue: wgpu::Queue,
    pub handle: wgpu::Device,
    adapter: wgpu::Adapter,
    pub progress: Arc<Progress>,
}

impl Device {
    pub fn attempt<T>(&self, failure: FailureOut, call: impl FnOnce() -> Result<T, String>) -> Option<T> {
        faults::attempt(&self.progress.loss, failure, call)
    }

    pub fn make<T>(&self, failure: FailureOut, call: impl FnOnce() -> T) -> Option<Box<T>> {
        self.attempt(failure, || Ok(Box::new(call())))
    }
}

fn descriptor_for(adapter: &wgpu::Adapter, wanted: &Features) -> wgpu::DeviceDescriptor<'static> {
    let mut required_features = wgpu::Features::empty();
    required_features.set(wgpu::Features::SHADER_F16, wanted.f16);
    required_features.set(wgpu::Features::SUBGROUP, wanted.subgroups);
    required_features.set(wgpu::Features::TIMESTAMP_QUERY, wanted.timestamps);
    required_features.set(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX, wanted.matrices);
    wgpu::DeviceDescriptor {
        required_features,
        required_limits: wgpu::Limits {
            max_storage_buffers_per_shader_stage: wanted.max_bindings,
            max_compute_workgroup_storage_size: wanted.max_workgroup_bytes,
            max_compute_invocations_per_workgroup: wanted.max_threads,
            max_compute_workgroup_size_x: wanted.max_threads_x,
            max_compute_workgroups_per_dimension: wanted.max_groups,
            max_buffer_size: wanted.max_buffer_bytes,
            max_storage_buffer_binding_size: wanted.max_binding_bytes,
            ..adapter.limits()
        },
        // Cooperative matrices are the only such feature that is asked for.
        experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
        // A larger buffer gets memory of exactly its size. The default blocks leave up to 256 MiB each unused.
        memory_hints: wgpu::MemoryHints::Manual { suballocated_device_memory_block_size: 32 << 20..64 << 20 },
        ..Default::default()
    }
}

pub extern "C" fn open(
    _: &wgpu::Instance,
    adapter: &wgpu::Adapter,
    wanted: &Features,
    failure: FailureOut,
) -> Option<Box<Device>> {
    let progress = Arc::new(Progress::default());
    faults::attempt(&progress.loss, failure, || {
        let descriptor = descriptor_for(adapter, wanted);
        let (handle, queue) = match wanted.compute_queue.then(|| compute_queue::open(adapter, &descriptor)).flatten() {
            Some(opened) => opened?,
            None => now(adapter.request_device(&descriptor)).map_err(|error| error.to_string())?,
        };
        handle.on_uncaptured_error(Arc::new(faults::note_error));
        let watched = progress.clone();
        handle.set_device_lost_callback(move |_, reason| drop(watched.loss.set(reason)));
        let (adapter, progress) = (adapter.clone(), progress.clone());
        Ok(Box::new(Device { timestamps: OnceLock::new(), queue, handle, adapter, progress }))
    })
}

/// Dropping a queue waits for its work, so a thread does that for a hung one.
pub extern "C" fn close(device: Box<Device>) {
    // The poll of a lost device panics, and its work is over.
    let busy =
        faults::contain(|| device.handle.poll(wgpu::PollType::Poll).is_ok_and(|status| !status.is_queue_empty()));
    if busy == Some(true) {
        let device = std::mem::ManuallyDrop::new(device); // lest it be dropped here if no thread starts
        drop(std::thread::Builder::new().spawn(move || drop(std::mem::ManuallyDrop::into_inner(device))));
    } else {
        faults::contain(|| drop(device));
    }
}

pub extern "C" fn budget(device: &Device, budget: &mut Budget) {
    faults::contain(|| *budget = hardware::budget(&device.adapter));
}

pub extern "C" fn tick(device: &Device) -> f64 {
    faults::contain(|| device.queue.get_timestamp_period().into()).unwrap_or(1.0)
}
