#include "native/wait.h"

bool wait_for_room(gnl_device *device, gnl_error *error) {
    return wait_until(device, replay_has_room, error);
}

bool wait_for_replay(gnl_device *device, replay *queue, gnl_error *error) {
    while (!replay_is_submitted(queue))
        if (!wait_for_room(device, error) || !replay_advance(queue, device, error))
            return false;
    return wait_until_idle(device, error);
}
