// The tables of irregular patterns, kept in device memory for as long as their datatypes live.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "memory/pool.hpp"
#include "memory/transfer.hpp"

namespace trimtab {

struct PatternTable {
  std::vector<PatternRun> runs;
  std::uint32_t word_bytes = widest_word_bytes;
};

struct UploadedTable {
  std::weak_ptr<const void> owner;
  PatternTable on_host;  // the upload reads it at a time of its own
  Scratch on_device;
  Device::Fence uploaded = 0;
};

// An owner holds nothing of the cache, so it may outlive the pool and the device.
class TableCache {
 public:
  explicit TableCache(Pool& pool) : pool_{pool} {}

  // The first call for an owner and a device makes the table and queues its upload. Null if the GPU is full.
  // `owner` comes from std::make_shared, so that its address is not reused while the cache remembers it.
  std::shared_ptr<const UploadedTable> find(const std::shared_ptr<const void>& owner, Device& device,
                                            const std::function<PatternTable()>& make);

 private:
  Pool& pool_;
  std::mutex mutex_;
  std::map<std::pair<const void*, Device*>, std::shared_ptr<const UploadedTable>> tables_;
};

}  // namespace trimtab
