#include "memory/table_cache.hpp"

#include <span>

namespace trimtab {

std::shared_ptr<const UploadedTable> TableCache::find(const std::shared_ptr<const void>& owner, Device& device,
                                                      const std::function<PatternTable()>& make) {
  const std::scoped_lock lock{mutex_};
  const std::pair key{owner.get(), &device};
  if (const auto known = tables_.find(key); known != tables_.end()) return known->second;

  // Only this device is asked, since another's context may have gone.
  std::erase_if(tables_, [&](const auto& entry) {
    return entry.first.second == &device && entry.second->owner.expired() && device.reached(entry.second->uploaded);
  });
  const auto table = std::make_shared<UploadedTable>(UploadedTable{owner, make()});
  const auto content = std::as_bytes(std::span{table->on_host.runs});
  table->on_device = pool_.on_device(content.size(), device);
  if (!table->on_device) return nullptr;
  device.copy({table->on_device.data(), content.data(), content.size()});
  table->uploaded = device.fence();
  return tables_[key] = table;
}

}  // namespace trimtab
