# math/ is headers only. cuda/ is compiled with the engines that launch it.
