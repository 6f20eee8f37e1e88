//! Opens a Vulkan device on a queue that does no graphics, which WebGPU cannot ask for.

use wgpu::{Adapter, Device, DeviceDescriptor, Queue};

/// None when the adapter has no such queue.
#[cfg(not(target_vendor = "apple"))]
pub fn open(adapter: &Adapter, descriptor: &DeviceDescriptor) -> Option<Result<(Device, Queue), String>> {
    use ash::vk::QueueFlags;
    let opened = {
        let vulkan = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
        let instance = vulkan.shared_instance().raw_instance();
        let families = unsafe { instance.get_physical_device_queue_family_properties(vulkan.raw_physical_device()) };
        let family = families.iter().position(|family| {
            family.queue_flags & (QueueFlags::COMPUTE | QueueFlags::GRAPHICS) == QueueFlags::COMPUTE
                && family.timestamp_valid_bits >= families[0].timestamp_valid_bits
        })?;
        // The features and limits are within the adapter's, and only the queue's family changes.
        unsafe {
            vulkan.open_with_callback(
                descriptor.required_features,
                &descriptor.required_limits,
                &descriptor.memory_hints,
                Some(Box::new(|creation| creation.queue_create_infos[0].queue_family_index = family as u32)),
            )
        }
    };
    Some(opened.map_err(|error| error.to_string()).and_then(|opened| {
        unsafe { adapter.create_device_from_hal(opened, descriptor) }.map_err(|error| error.to_string())
    }))
}

#[cfg(target_vendor = "apple")]
pub fn open(_: &Adapter, _: &DeviceDescriptor) -> Option<Result<(Device, Queue), String>> {
    None
}
