# Installers that would write to the system's folders write to the environment instead.
export PREFIX=/opt/env npm_config_prefix=/opt/env GEM_HOME=/opt/env/gems R_LIBS_USER=/opt/env/lib/R
export PERL_MM_OPT=INSTALL_BASE=/opt/env PERL_MB_OPT='--install_base /opt/env'
export PERL5LIB="/opt/env/lib/perl5${PERL5LIB:+:$PERL5LIB}" PATH="/opt/env/gems/bin:$PATH"
