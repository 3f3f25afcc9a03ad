// Reading and writing the user's files. Everything here throws Fault::bad_input, naming the file and the cause.
#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace trimtab {

// Refuses a file larger than `max_bytes` without reading it to its end.
std::string read_file(const std::filesystem::path& path, std::size_t max_bytes);

// Writes under a temporary name and renames, so that `path` holds either its old or its new content at every moment.
// A symbolic link is followed, and a device or pipe is written directly.
void write_file(const std::filesystem::path& path, std::string_view content);

// Throws now what write_file would throw later. Leaves nothing behind.
void check_writable(const std::filesystem::path& path);

}  // namespace trimtab
