#pragma once

#include <algorithm>

namespace trimtab {

// A k-nomial tree in which every subtree is a run of consecutive ranks, whatever the root. Folding a rank's own data
// and its children's in ascending order therefore keeps rank order.
//
// Runs of radix^n ranks form groups. A group's leader is the root if it is a member, and otherwise its first rank.
class OrderedTree {
 public:
  struct Size {
    int ranks;
    int radix;
  };

  OrderedTree(Size size, int root, int rank) : ranks_{size.ranks}, radix_{size.radix}, root_{root}, rank_{rank} {
    for (; span_ < ranks_; span_ *= radix_) {
      const int wider = span_ * radix_;
      const int leader = leader_of(rank - rank % wider, wider);
      if (leader != rank) {
        parent_ = leader;
        break;
      }
    }
  }

  [[nodiscard]] bool is_root() const { return rank_ == root_; }
  [[nodiscard]] int parent() const { return parent_; }

  // Calls visit(rank) for the children and this rank itself, in ascending order.
  template <typename Visit>
  void for_family(const Visit& visit) const {
    visit_group(rank_ - rank_ % span_, span_, visit);
  }

 private:
  [[nodiscard]] int leader_of(int first, int span) const {
    return first <= root_ && root_ < first + span ? root_ : first;
  }

  template <typename Visit>
  void visit_group(int first, int span, const Visit& visit) const {
    if (span == 1 || leader_of(first, span) != rank_) {
      visit(leader_of(first, span));
      return;
    }
    const int narrower = span / radix_;
    for (int start = first; start < std::min(first + span, ranks_); start += narrower) {
      visit_group(start, narrower, visit);
    }
  }

  int ranks_;
  int radix_;
  int root_;
  int rank_;
  int parent_ = -1;
  int span_ = 1;  // of the widest group that this rank leads
};

}  // namespace trimtab
