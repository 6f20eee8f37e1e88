fn run(group: u32, lanes: u32) {
    work(group, thread);
}
