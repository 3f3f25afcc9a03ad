#pragma once

namespace trimtab {

class EngineJob;

// Jobs of which none can move until the one before has ended, so that only the first needs turns. It must outlive them.
class JobLine {
  friend class Engine;

  EngineJob* last_ = nullptr;
};

}  // namespace trimtab
