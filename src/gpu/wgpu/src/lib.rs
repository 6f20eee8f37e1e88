//! src/gpu/driver.h on the wgpu crate. The unsafe functions rely on the promises of that header.

mod adapters;
mod buffers;
mod compute_queue;
mod device;
mod faults;
mod hardware;
mod interface;
mod pipelines;
mod submit;

extern "C" fn free<T>(object: Box<T>) {
    faults::contain(|| drop(object));
}

#[unsafe(export_name = "wgpu_driver")]
static DRIVER: interface::Driver = interface::Driver {
    start: adapters::start,
    stop: free,
    list: adapters::list,
    describe: adapters::describe,
    free_adapter: free,

    open: device::open,
    close: device::close,
    budget: device::budget,
    tick: device::tick,

    create_buffer: buffers::create,
    free_buffer: free,
    write: buffers::write,
    read: buffers::read,
    unmap: buffers::unmap,

    create_layout: pipelines::create_layout,
    free_layout: free,
    compile: pipelines::compile,
    free_pipeline: free,
    create_bindings: pipelines::create_bindings,
    free_bindings: free,

    submit: submit::submit,
    poll: submit::poll,
};

/// Outside browsers, wgpu's futures are ready when they are made.
fn now<T>(future: impl Future<Output = T>) -> T {
    use std::task::{Context, Poll, Waker};
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(value) => value,
        Poll::Pending => panic!("wgpu did not answer at once"),
    }
}
