package stressstack;

import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import javax.inject.*;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.plugin.*;
import org.apache.maven.project.MavenProject;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.eclipse.aether.RepositorySystem;
import org.eclipse.aether.artifact.DefaultArtifact;
import org.eclipse.aether.collection.CollectRequest;
import org.eclipse.aether.graph.Dependency;
import org.eclipse.aether.resolution.DependencyRequest;

/**
 * An extension with which Maven writes down how it would compile and test each module, and does
 * neither. Plugins that may generate files are run, and one that fails does not stop the build.
 */
@Named
@org.eclipse.sisu.Priority(100)
public class DescribeBuild implements MojosExecutionStrategy {
    private static final String DESCRIBED = "maven-(compiler|surefire)-plugin";
    private static final String NOT_NEEDED = ".*(enforcer|checkstyle|spotless|pmd|bugs|-rat-"
        + "|licen[sc]e|jacoco|cobertura|sniffer|forbiddenapis|format|fmt|sort|prettier|tidy|javadoc"
        + "|japicmp|revapi|modernizer|frontend|toolchains|proguard|kotlin|scala|gmaven|git-?hook"
        + "|docker|download).*";

    @Inject private RepositorySystem repositories;

    @Override
    public void execute(
        List<MojoExecution> mojos, MavenSession session, MojoExecutionRunner runner) {
        MavenProject project = session.getCurrentProject();
        Xpp3Dom module = new Xpp3Dom("module");
        // A module's dependents then get its output folders in place of its jars.
        project.addLifecyclePhase("compile");
        project.addLifecyclePhase("test-compile");
        for (MojoExecution mojo : mojos) {
            String plugin = mojo.getArtifactId();
            try {
                if (plugin.matches(DESCRIBED)) {
                    module.addChild(describe(mojo, session, runner));
                } else if (!plugin.matches(NOT_NEEDED)
                    && !"test".equals(mojo.getLifecyclePhase())) {
                    runner.run(mojo);
                }
            } catch (Exception | LinkageError error) {
                String kind = plugin.matches(DESCRIBED) ? "problem" : "skipped";
                module.addChild(element(kind, plugin + ": " + error.getMessage()));
            }
        }
        module.addChild(element("name", project.getGroupId() + ":" + project.getArtifactId()));
        module.addChild(element("folder", project.getBasedir()));
        module.addChild(element("output", project.getBuild().getOutputDirectory()));
        project.getRepositories()
            .stream()
            .filter(each -> !each.getId().equals("central"))
            .forEach(each -> module.addChild(element("repository", each.getUrl())));
        Xpp3Dom properties = new Xpp3Dom("properties");
        project.getProperties().forEach(
            (name, value) -> properties.addChild(element("property", name + "=" + value)));
        module.addChild(properties);
        try {
            Path file = Paths.get(System.getProperty("stressstack.out"), project.getId() + ".xml");
            Files.write(file, module.toString().getBytes(StandardCharsets.UTF_8));
        } catch (java.io.IOException error) {
            throw new java.io.UncheckedIOException(error);
        }
    }

    private Xpp3Dom describe(MojoExecution mojo, MavenSession session, MojoExecutionRunner runner)
        throws Exception {
        MavenProject project = session.getCurrentProject();
        Xpp3Dom settings = new Xpp3Dom(mojo.getConfiguration(), mojo.getGoal());
        // The plugin is run with nothing to do, since that is when Maven resolves its class path.
        for (Xpp3Dom each : mojo.getConfiguration().getChildren()) {
            if (each.getName().matches("skip|skipMain")) each.setValue("true");
        }
        try {
            runner.run(mojo);
        } catch (org.apache.maven.lifecycle.LifecycleExecutionException error) {
            // An old compiler plugin can't be skipped, and then fails for want of what was.
            if (!(error.getCause() instanceof AbstractMojoExecutionException)) throw error;
        }
        evaluate(settings, new PluginParameterExpressionEvaluator(session, mojo));
        boolean isMain = mojo.getGoal().equals("compile");
        for (String entry :
            isMain ? project.getCompileClasspathElements() : project.getTestClasspathElements()) {
            settings.addChild(element("entry", entry));
        }
        for (org.apache.maven.model.Resource each :
            isMain ? project.getResources() : project.getTestResources()) {
            Xpp3Dom resource = new Xpp3Dom("resource");
            resource.addChild(element("folder", each.getDirectory()));
            resource.addChild(element("target", each.getTargetPath()));
            resource.addChild(element("includes", String.join(",", each.getIncludes())));
            resource.addChild(element("excludes", String.join(",", each.getExcludes())));
            settings.addChild(resource);
        }
        addProcessors(settings, session);
        return settings;
    }

    private void addProcessors(Xpp3Dom settings, MavenSession session) throws Exception {
        MavenProject project = session.getCurrentProject();
        CollectRequest request =
            new CollectRequest().setRepositories(project.getRemoteProjectRepositories());
        Xpp3Dom paths = settings.getChild("annotationProcessorPaths");
        for (Xpp3Dom path : paths == null ? new Xpp3Dom[0] : paths.getChildren()) {
            String name = text(path, "groupId") + ":" + text(path, "artifactId"),
                   version = text(path, "version");
            if (name.matches(".*(errorprone|error-prone|nullaway).*")) continue;
            if (version.isEmpty())
                version = project.getManagedVersionMap().get(name + ":jar").getVersion();
            String coordinates = name + ":jar:" + text(path, "classifier") + ":" + version;
            request.addDependency(
                new Dependency(new DefaultArtifact(coordinates.replace("::", ":")), "runtime"));
        }
        repositories
            .resolveDependencies(
                session.getRepositorySession(), new DependencyRequest(request, null))
            .getArtifactResults()
            .forEach(each -> settings.addChild(element("processor", each.getArtifact().getFile())));
    }

    private static void evaluate(Xpp3Dom setting, PluginParameterExpressionEvaluator evaluator)
        throws Exception {
        for (Xpp3Dom child : setting.getChildren()) evaluate(child, evaluator);
        Object value = evaluator.evaluate(setting.getValue());
        if (value == null && setting.getChildCount() == 0)
            value = evaluator.evaluate(setting.getAttribute("default-value"));
        boolean isPlain = value instanceof String || value instanceof java.io.File;
        setting.setValue(isPlain ? value.toString() : null);
        if (value instanceof List)
            ((List<?>) value).forEach(each -> setting.addChild(element("item", each)));
    }

    private static String text(Xpp3Dom parent, String name) {
        return parent.getChild(name) == null
            ? ""
            : Objects.toString(parent.getChild(name).getValue(), "");
    }

    private static Xpp3Dom element(String name, Object value) {
        Xpp3Dom element = new Xpp3Dom(name);
        element.setValue(Objects.toString(value, "").replaceAll("[\\p{Cc}&&[^\\n\\t]]", ""));
        return element;
    }
}
