#include "onmt/model/transformer/key_value_cache.h"

#include <ATen/ops/empty.h>

#include <algorithm>

namespace onmt {
namespace {

void clear_layout(ops::CachedLayout& layout) {
  layout.groups.clear();
  layout.key_rows.clear();
  layout.padded.reset();
  layout.on_device.reset();
}

}  // namespace

KeyValueCache::KeyValueCache(std::size_t layers, std::int64_t columns,
                             const at::TensorOptions& options, const ops::AttentionLayout& self)
    : tables_(layers, at::empty({0, columns}, options)) {
  step_.self.heads = step_.cross.heads = self.heads;
  step_.self.is_scaled = step_.cross.is_scaled = self.is_scaled;
  step_.self.buckets = self.buckets;
}

void KeyValueCache::make_room(std::size_t rows) {
  if (rows <= free_rows_.size()) return;
  const std::size_t before = links_.size();
  const std::size_t needed = before + rows - free_rows_.size();
  const std::size_t after = needed + (needed / 2) + 32;
  for (at::Tensor& table : tables_) {
    const at::Tensor larger =
        at::empty({static_cast<std::int64_t>(after), table.size(1)}, table.options());
    larger.narrow(0, 0, table.size(0)).copy_(table);
    table = larger;
  }
  links_.resize(after);
  for (std::size_t row = after; row-- > before;)
    free_rows_.push_back(static_cast<std::int32_t>(row));
}

std::int32_t KeyValueCache::take_row() {
  const std::int32_t row = free_rows_.back();
  free_rows_.pop_back();
  return row;
}

void KeyValueCache::release(std::int32_t row) {
  for (; row != kNoParent && --link(row).holders == 0; row = link(row).previous)
    free_rows_.push_back(row);
}

std::vector<std::int32_t> KeyValueCache::add_sources(const Sequences& source) {
  make_room(source.ids.size());
  std::vector<std::int32_t> all;
  for (const ops::RowRange& sentence : source.ranges) {
    std::vector<std::int32_t>& rows = sources_[sentences_added_++];
    rows.resize(sentence.count);
    std::ranges::generate(rows, [&] { return take_row(); });
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return all;
}

const CachedStep& KeyValueCache::advance(const NextTokens& next) {
  parent_rows_.clear();
  for (const std::int32_t parent : next.parents) {
    parent_rows_.push_back(parent == kNoParent ? kNoParent
                                               : step_.new_rows[static_cast<std::size_t>(parent)]);
    if (parent != kNoParent) ++link(parent_rows_.back()).holders;
  }
  for (const std::int32_t row : step_.new_rows) release(row);
  lay_out_cross(next);
  make_room(parent_rows_.size());
  step_.new_rows.clear();
  for (const std::int32_t parent : parent_rows_) {
    step_.new_rows.push_back(take_row());
    link(step_.new_rows.back()) = {.previous = parent,
                                   .holders = 1,
                                   .length = parent == kNoParent ? 1 : link(parent).length + 1};
  }
  lay_out_self();
  return step_;
}

void KeyValueCache::lay_out_self() {
  ops::CachedLayout& layout = step_.self;
  clear_layout(layout);
  for (const std::int32_t newest : step_.new_rows) {
    const ops::RowRange keys{.begin = layout.key_rows.size(), .count = link(newest).length};
    layout.groups.push_back({.queries = {.begin = layout.groups.size(), .count = 1}, .keys = keys});
    layout.key_rows.resize(keys.end());
    auto place = layout.key_rows.rbegin();
    for (std::int32_t row = newest; row != kNoParent; row = link(row).previous) *place++ = row;
  }
}

void KeyValueCache::lay_out_cross(const NextTokens& next) {
  ops::CachedLayout& layout = step_.cross;
  clear_layout(layout);
  std::size_t first = 0;
  for (auto source = sources_.begin(); source != sources_.end();) {
    const auto& [sentence, rows] = *source;
    std::size_t end = first;
    while (end < next.sentences.size() && next.sentences[end] == sentence) ++end;
    if (end == first) {
      free_rows_.insert(free_rows_.end(), rows.rbegin(), rows.rend());
      source = sources_.erase(source);
      continue;
    }
    layout.groups.push_back({.queries = {.begin = first, .count = end - first},
                             .keys = {.begin = layout.key_rows.size(), .count = rows.size()}});
    layout.key_rows.insert(layout.key_rows.end(), rows.begin(), rows.end());
    first = end;
    ++source;
  }
}

void KeyValueCache::write_positions(std::vector<std::int32_t>& positions) const {
  positions.clear();
  for (const ops::AttentionGroup& group : step_.self.groups)
    positions.push_back(static_cast<std::int32_t>(group.keys.count - 1));
}

}  // namespace onmt
