#pragma once

#define EVENKEEL_VERSION "0.1.0"
