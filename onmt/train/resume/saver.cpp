#include "onmt/train/resume/saver.h"

#include "onmt/runtime/progress.h"

namespace onmt {

Saver::Saver(const RunFolder* folder, Learner& learner)
    : folder_(folder),
      learner_(learner),
      state_(learner.state()),
      saved_step_(state_.step),
      first_save_of_weights_(state_.step) {
  if (folder_ == nullptr) return;
  folder_->set_aside_checkpoints(state_.step + 1, kDamagedSuffix);
  folder_->mark_best(state_);
}

void Saver::save() {
  if (folder_ == nullptr) return;
  const LongWork saving;
  if (saved_step_ == state_.step) {
    folder_->mark_best(state_);
    return;
  }
  is_saving_ = true;
  folder_->save(learner_.checkpoint(), state_);
  is_saving_ = false;
  saved_step_ = state_.step;
  first_save_of_weights_ = first_save_of_weights_.value_or(saved_step_);
  since_save_ = {};
}

void Saver::note_update() {
  if (first_save_of_weights_) prune();
  first_save_of_weights_.reset();
}

void Saver::prune() {
  if (folder_ == nullptr) return;
  const LongWork removing;
  folder_->prune(state_);
}

void Saver::set_aside_current_weights() const {
  if (folder_ == nullptr || !first_save_of_weights_) return;
  folder_->set_aside_checkpoints(*first_save_of_weights_, kDivergedSuffix);
  folder_->mark_best(state_);
}

}  // namespace onmt
