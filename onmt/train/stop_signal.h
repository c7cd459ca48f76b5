#pragma once

namespace onmt {

// From now on SIGINT, SIGTERM and SIGUSR1 only ask for a stop. A second Ctrl-C ends the process.
void catch_stop_signals();

// The signal that asked for a stop, or 0.
int stop_signal();

}  // namespace onmt
