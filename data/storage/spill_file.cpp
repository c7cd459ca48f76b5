#include "data/storage/spill_file.h"

#include <algorithm>
#include <string>

namespace onmt {

void SpillFile::append(std::size_t part, std::string_view chunk) {
  if (chunk.empty()) return;
  const std::scoped_lock lock(mutex_);
  if (!file_) file_ = File::nameless(folder_);
  file_->write(chunk);
  chunks_.resize(std::max(chunks_.size(), part + 1));
  chunks_[part].push_back({.offset = size_, .bytes = chunk.size()});
  size_ += chunk.size();
}

void SpillFile::for_each_chunk(std::size_t part,
                               const std::function<void(std::string_view)>& visit) const {
  if (!file_ || part >= chunks_.size()) return;
  for (const auto& [offset, bytes] : chunks_[part]) visit(file_->read_at(offset, bytes));
}

}  // namespace onmt
