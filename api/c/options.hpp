// C's options as C++'s. Each throws Error for a wrong field. The result may refer to the caller's strings.
#pragma once

#include <hetcomm/hetcomm.h>
#include <hetcomm/topic.hpp>

namespace hetcomm::c {

Memory memory_of(const hetcomm_memory* memory);
Options options_of(const hetcomm_options* options);
PublisherOptions options_of(const hetcomm_publisher_options* options);
SubscriberOptions options_of(const hetcomm_subscriber_options* options);

}  // namespace hetcomm::c
