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
                             const at::TensorOptions& options, const ops::AttentionLayout& self,
                             std::size_t window, DecoderCell cell)
    : tables_(layers, at::empty({0, columns}, options)), window_(window), cell_(cell) {
  step_.self.heads = step_.cross.heads = self.heads;
  step_.self.is_scaled = step_.cross.is_scaled = self.is_scaled;
  step_.self.buckets = self.buckets;
  step_.self.heads_per_key = self.heads_per_key;
  step_.windowed = step_.self;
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

std::int32_t KeyValueCache::take_row_after(std::int32_t previous) {
  const std::int32_t row = take_row();
  link(row) = {.previous = previous,
               .holders = 1,
               .length = previous == kNoParent ? 1 : link(previous).length + 1};
  return row;
}

void KeyValueCache::hold(std::int32_t row) {
  if (row != kNoParent) ++link(row).holders;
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

std::vector<std::int32_t> KeyValueCache::add_prompts(const Sequences& prompts, Sequences& unread) {
  const auto last_row = [&] {
    return last_prompt_rows_.empty() ? kNoParent : last_prompt_rows_.back();
  };
  std::vector<std::int32_t> added;
  for (const ops::RowRange& prompt : prompts.ranges) {
    const auto tokens = std::span(prompts.ids).subspan(prompt.begin, prompt.count - 1);
    const auto shared =
        static_cast<std::size_t>(std::ranges::mismatch(tokens, last_prompt_).in1 - tokens.begin());
    const std::int32_t earlier_end = last_row();
    last_prompt_.assign(tokens.begin(), tokens.end());
    last_prompt_rows_.resize(shared);
    hold(last_row());
    release(earlier_end);
    make_room(tokens.size() - shared);
    for (std::size_t position = shared; position < tokens.size(); ++position) {
      last_prompt_rows_.push_back(take_row_after(last_row()));
      added.push_back(last_row());
      unread.ids.push_back(tokens[position]);
      unread.positions.push_back(static_cast<std::int32_t>(position));
    }
    hold(prompt_ends_[sentences_added_++] = last_row());
  }
  return added;
}

const CachedStep& KeyValueCache::advance(const NextTokens& next) {
  parent_rows_.clear();
  for (std::size_t index = 0; index < next.parents.size(); ++index) {
    if (const std::int32_t parent = next.parents[index]; parent != kNoParent) {
      parent_rows_.push_back(newest_rows_[static_cast<std::size_t>(parent)]);
    } else {
      parent_rows_.push_back(prompt_ends_.empty() ? kNoParent
                                                  : prompt_ends_.at(next.sentences[index]));
    }
    hold(parent_rows_.back());
  }
  for (const std::int32_t row : newest_rows_) release(row);
  for (const auto& [sentence, row] : prompt_ends_) release(row);
  prompt_ends_.clear();
  lay_out_cross(next);

  make_room(parent_rows_.size());
  newest_rows_.clear();
  for (const std::int32_t parent : parent_rows_) newest_rows_.push_back(take_row_after(parent));
  return step_for(newest_rows_);
}

const CachedStep& KeyValueCache::step_for(std::span<const std::int32_t> rows) {
  const auto lay_out = [&](ops::CachedLayout& layout, std::size_t most_keys) {
    clear_layout(layout);
    for (std::int32_t row : rows) {
      const ops::RowRange keys{.begin = layout.key_rows.size(),
                               .count = std::min(link(row).length, most_keys)};
      layout.groups.push_back(
          {.queries = {.begin = layout.groups.size(), .count = 1}, .keys = keys});
      layout.key_rows.resize(keys.end());
      for (std::size_t place = keys.end(); place-- > keys.begin; row = link(row).previous)
        layout.key_rows[place] = row;
    }
  };
  step_.new_rows.assign(rows.begin(), rows.end());
  step_.previous_rows.clear();
  for (const std::int32_t row : rows) step_.previous_rows.push_back(link(row).previous);
  if (cell_ == DecoderCell::attention) lay_out(step_.self, SIZE_MAX);
  if (window_ > 0) lay_out(step_.windowed, window_);
  return step_;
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
  for (const std::int32_t row : step_.new_rows)
    positions.push_back(
        static_cast<std::int32_t>(links_[static_cast<std::size_t>(row)].length - 1));
}

}  // namespace onmt
