#pragma once

namespace hingefit::cli {

/// Ctrl-C then ends the program at once, which loses nothing, since files appear whole or not at all.
void handle_signals();
/// For a command whose work is its standard output: it ends quietly once nobody reads that.
void act_as_a_filter();
/// From now on the first Ctrl-C only sets is_interrupted(), so that work can be saved.
void defer_interruption();
bool is_interrupted();

}  // namespace hingefit::cli
