#pragma once

#include "api/errors.hpp"
#include "api/p2p/message.hpp"
#include "api/p2p/office.hpp"
#include "core/task.hpp"

namespace trimtab {

// Whether Open MPI can be given the call as it is: because the message needs nothing of trimtab's, or for it to report
// what is wrong. Otherwise the message has been addressed. Needs no lock.
bool goes_straight(Office& office, Message& message);

// Puts exactly one message on the application's communicator, whatever fails. It takes its place in the order of sends
// at its first step.
Task send_message(Office& office, const Message& message, SendMode mode, Failure& failure);

}  // namespace trimtab
